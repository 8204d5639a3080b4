-- `other` is the twin's run.

INSERT INTO twin BY NAME
SELECT
    layer, unit, interpretable, replicate, one_instance, inclusion, random,
    auc, average_precision, base_rate, support, verdict
FROM other.units JOIN other.selectivity USING (layer, unit) JOIN other.evidence USING (layer, unit)
JOIN layers USING (layer)
ORDER BY depth, unit;
