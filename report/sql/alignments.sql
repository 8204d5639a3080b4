-- Each unit's concepts. `concept` is a row of concepts.sql.
SELECT
    id, dense_rank() OVER (ORDER BY concept_id) - 1 AS concept, doa, verdict,
    CASE WHEN q_value IS NOT NULL THEN auc END AS auc
FROM alignments JOIN numbered USING (layer, unit) LEFT JOIN concept_evidence USING (layer, unit, concept_id)
ORDER BY id, rank
