-- With each unit's first concept, to name it by where it is similar to another.
SELECT min_activation, max_activation, dead, concept, kind
FROM _ranges
JOIN numbered USING (layer)
LEFT JOIN (FROM alignments WHERE rank = 1) USING (layer, unit)
ORDER BY depth, unit
