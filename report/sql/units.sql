-- The unit table.
SELECT
    CASE WHEN dead THEN 'dead' ELSE verdict END AS verdict,
    auc, auc_low, average_precision, support, inclusion, max_activation, mean_activation
FROM _ranges
JOIN numbered USING (layer)
LEFT JOIN evidence USING (layer, unit)
LEFT JOIN selectivity USING (layer, unit)
ORDER BY depth, unit
