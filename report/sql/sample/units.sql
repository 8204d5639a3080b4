-- The units, each with a concept to name it in lists of similar units: a supported one if possible.
WITH names AS (
    SELECT layer, unit, concept, kind, verdict <> 'supported' AS doubted
    FROM alignments LEFT JOIN concept_evidence USING (layer, unit, concept_id)
    QUALIFY row_number() OVER (PARTITION BY layer, unit ORDER BY doubted, rank) = 1
)
SELECT min_activation, max_activation, dead, concept, kind, doubted
FROM _ranges JOIN numbered USING (layer, unit) LEFT JOIN names USING (layer, unit)
ORDER BY depth, unit
