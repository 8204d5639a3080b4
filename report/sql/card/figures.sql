-- Like every query here, it gives the units with ids from $1 up to $2, in order.
SELECT
    first + unit AS id,
    units.* EXCLUDE (layer, unit),
    selectivity.* EXCLUDE (layer, unit),
    evidence.* EXCLUDE (layer, unit, p_value)
FROM units
JOIN numbered USING (layer)
LEFT JOIN selectivity USING (layer, unit)
LEFT JOIN evidence USING (layer, unit)
WHERE id >= $1 AND id < $2
ORDER BY id
