SELECT name, layer, unit, overall.verdict, overall.auc, within.auc AS auc_within_class
FROM own_evidence AS overall
JOIN (SELECT name, rank FROM own_concepts) USING (name)
LEFT JOIN (FROM own_evidence SEMI JOIN own_concepts USING (name, label)) AS within
    USING (name, layer, unit)
WHERE overall.label IS NULL AND overall.auc IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY name ORDER BY overall.auc DESC, layer, unit) <= ?
ORDER BY rank, overall.auc DESC, layer, unit
