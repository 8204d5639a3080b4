-- `verdicts`: the tests with their intervals and verdicts, in the form of `_evidence`.

CREATE OR REPLACE TEMPORARY TABLE verdicts AS
WITH ranked AS (
    -- Benjamini and Hochberg's correction: over the units, and apart from that over their concepts.
    SELECT
        test, p_value, concept_id IS NULL AS family,
        p_value * count(*) OVER (PARTITION BY family)
            / row_number() OVER (PARTITION BY family ORDER BY p_value) AS bound
    FROM scored JOIN p_values USING (test)
), significance AS (
    SELECT test, p_value, min(bound) OVER (PARTITION BY family ORDER BY p_value DESC) AS q_value
    FROM ranked
), intervals AS (
    -- Wilson's 95% interval, for a proportion that has the same variance at 0.5.
    SELECT
        *,
        4 * 1.96 ** 2 * variance AS k,
        (auc + k / 2) / (1 + k) AS centre,
        sqrt(k * auc * (1 - auc) + k * k / 4) / (1 + k) AS margin
    FROM scored LEFT JOIN significance USING (test)
)
SELECT
    layer, unit, concept_id, auc, centre - margin AS auc_low, centre + margin AS auc_high,
    average_precision, base_rate, support, p_value, q_value,
    CASE
        WHEN dead THEN 'dead'
        WHEN support >= 10 AND others < 10 THEN 'too common to test'
        WHEN q_value IS NULL THEN 'too rare to test'
        WHEN q_value < 0.05 AND auc >= 0.7 THEN 'supported'
        WHEN q_value < 0.05 AND auc >= 0.6 THEN 'weak'
        ELSE 'unsupported'
    END AS verdict
FROM intervals
ORDER BY depth, unit, concept_id NULLS FIRST;
