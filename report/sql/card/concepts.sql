-- $3: whether all the concepts' occurrences have been found.
SELECT
    first + unit AS id, concept, kind, doa, verdict, effect_size,
    CASE WHEN q_value IS NOT NULL THEN auc END AS auc,
    CASE WHEN $3 THEN coalesce(counts.texts, 0) END AS texts
FROM alignments
JOIN numbered USING (layer)
LEFT JOIN concept_evidence USING (layer, unit, concept_id)
LEFT JOIN insertion USING (layer, unit, concept_id)
LEFT JOIN (SELECT concept_id, count(*) AS texts FROM occurrences GROUP BY 1) counts USING (concept_id)
WHERE id >= $1 AND id < $2
ORDER BY id, rank
