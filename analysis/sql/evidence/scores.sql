-- `scored`: how well "contains the concept" separates a unit's high activations from its low ones.
-- `counts` is from analysis/evidence/ranks.py.

CREATE OR REPLACE TEMPORARY TABLE scored AS
WITH figures AS (
    SELECT
        test, layer, depth, unit, concept_id, dead, support, others,
        -- Mann and Whitney's U, summed over the strata, as a share of the pairs.
        wins / nullif(pairs, 0) AS auc,
        variance_of_wins / nullif(pairs, 0) ** 2 AS variance,
        precisions / nullif(support, 0) AS average_precision,
        nullif(support, 0) / (support + reach * others) AS base_rate
    FROM tests JOIN counts USING (test)
)
SELECT
    *,
    -- Texts of like length must give as much to compare as 10 texts against 10 others would.
    CASE WHEN least(support, others) >= 10 AND variance <= 21 / 1200
        THEN (auc - 0.5) / sqrt(variance)
    END AS z
FROM figures;
