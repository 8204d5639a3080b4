-- Every query here is of the layer $1, whose first id is $2, and its units from $3 up to $4.
SELECT
    $2 + unit AS id,
    units.* EXCLUDE (layer, unit),
    selectivity.* EXCLUDE (layer, unit),
    evidence.* EXCLUDE (layer, unit, p_value)
FROM units
LEFT JOIN selectivity USING (layer, unit)
LEFT JOIN evidence USING (layer, unit)
WHERE layer = $1 AND unit >= $3 AND unit < $4
ORDER BY id
