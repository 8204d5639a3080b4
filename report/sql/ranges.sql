-- Each unit's range, with which the explorer compares a typed text.
-- Units of one `family` have the same first concept.
SELECT
    depth, unit, dead, mean_activation, max_activation,
    verdict IS NOT DISTINCT FROM 'supported' AS supported,
    coalesce(concept_id, -1 - id) AS family
FROM _ranges
JOIN numbered USING (layer, unit)
LEFT JOIN evidence USING (layer, unit)
LEFT JOIN (FROM alignments WHERE rank = 1) USING (layer, unit)
ORDER BY depth, unit
