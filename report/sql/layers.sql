SELECT layer, units, first FROM numbered ORDER BY depth
