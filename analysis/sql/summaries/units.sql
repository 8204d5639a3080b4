-- The units of the layer $1, with their figures and concepts, in the order of the verdicts $2.
WITH labels AS (
    SELECT unit, list({concept: concept, kind: kind} ORDER BY rank) AS concepts
    FROM alignments WHERE layer = $1 GROUP BY unit
)
FROM units
LEFT JOIN selectivity USING (layer, unit)
LEFT JOIN evidence USING (layer, unit)
LEFT JOIN labels USING (unit)
WHERE layer = $1 ORDER BY list_position($2, verdict), auc_low DESC, unit
