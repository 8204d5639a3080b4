-- $1 concepts, each with the unit that it predicts best. The layers take turns, best first.
WITH best AS (
    SELECT layer, depth, unit, concept, kind, alone.auc, alone.auc_low, alone.support
    FROM concept_evidence AS alone
    JOIN evidence USING (layer, unit)
    JOIN concepts USING (concept_id)
    JOIN layers USING (layer)
    WHERE alone.verdict = 'supported' AND evidence.verdict = 'supported'
    QUALIFY row_number() OVER (PARTITION BY concept ORDER BY alone.auc_low DESC, depth, unit) = 1
), once AS (
    FROM best QUALIFY row_number() OVER (PARTITION BY layer, unit ORDER BY auc_low DESC, concept) = 1
)
SELECT layer, unit, concept, kind, auc, support
FROM once
ORDER BY row_number() OVER (PARTITION BY layer ORDER BY auc_low DESC, unit), auc_low DESC, depth
LIMIT $1
