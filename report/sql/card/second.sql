SELECT
    unit AS id,
    second_evidence.* EXCLUDE (layer, unit, p_value)
        REPLACE (CASE WHEN q_value IS NOT NULL THEN auc END AS auc)
FROM second_evidence
WHERE layer = $1 AND unit BETWEEN $2 AND $3
ORDER BY id
