SELECT
    first + unit AS id,
    second_evidence.* EXCLUDE (layer, unit, p_value)
        REPLACE (CASE WHEN q_value IS NOT NULL THEN auc END AS auc)
FROM second_evidence JOIN numbered USING (layer)
WHERE id >= $1 AND id < $2
ORDER BY id
