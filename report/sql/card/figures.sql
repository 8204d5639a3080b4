-- Every query here is of the layer $1 and its units from $2 to $3. Its first column, `id`, gives
-- the unit's number, which `card_query` replaces with its id.
SELECT
    unit AS id,
    units.* EXCLUDE (layer, unit),
    selectivity.* EXCLUDE (layer, unit),
    evidence.* EXCLUDE (layer, unit, p_value)
FROM units
LEFT JOIN selectivity USING (layer, unit)
LEFT JOIN evidence USING (layer, unit)
WHERE layer = $1 AND unit BETWEEN $2 AND $3
ORDER BY id
