-- What the explorer sets a typed text against.
SELECT
    depth, unit, dead, mean_activation, max_activation,
    verdict IS NOT DISTINCT FROM 'supported' AS supported
FROM _ranges JOIN numbered USING (layer) LEFT JOIN evidence USING (layer, unit)
ORDER BY depth, unit
