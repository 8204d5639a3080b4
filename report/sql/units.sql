-- The unit table. An untested label has no scores here: one lucky text would sort it first.
SELECT
    CASE WHEN dead THEN 'dead' ELSE verdict END AS verdict,
    CASE WHEN q_value IS NOT NULL THEN auc END AS auc,
    CASE WHEN q_value IS NOT NULL THEN average_precision END AS average_precision,
    auc_low, support, inclusion, max_activation, mean_activation
FROM _ranges
JOIN numbered USING (layer, unit)
LEFT JOIN evidence USING (layer, unit)
LEFT JOIN selectivity USING (layer, unit)
ORDER BY depth, unit
