-- The glosses of the layer $1, best first, each with the unit's concepts if the run has them.
WITH labels AS (
    SELECT unit, list({concept: concept, kind: kind} ORDER BY rank) AS concepts
    FROM alignments WHERE layer = $1 GROUP BY unit
)
SELECT glosses.*, concepts, evidence.verdict AS concepts_verdict
FROM glosses LEFT JOIN labels USING (unit) LEFT JOIN evidence USING (layer, unit)
WHERE layer = $1
ORDER BY
    list_position(['strong', 'partial', 'poor', 'too rare to test', 'dead'], glosses.verdict),
    r_low DESC, unit
