-- $4: whether all the concepts' occurrences have been found.
SELECT
    unit AS id, concept, kind, doa, verdict, effect_size,
    CASE WHEN q_value IS NOT NULL THEN auc END AS auc,
    CASE WHEN $4 THEN (SELECT count(*) FROM occurrences WHERE concept_id = alignments.concept_id)
    END AS texts
FROM alignments
LEFT JOIN concept_evidence USING (layer, unit, concept_id)
LEFT JOIN insertion USING (layer, unit, concept_id)
WHERE layer = $1 AND unit BETWEEN $2 AND $3
ORDER BY id, rank
