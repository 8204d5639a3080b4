-- Dead units are left out: a dictionary may have far more of them than live ones.
SELECT row_number() OVER (ORDER BY depth, unit) - 1 AS item, layer, unit
FROM _glosses JOIN _gloss_layers USING (layer)
WHERE NOT dead
