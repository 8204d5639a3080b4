-- `verdicts`: the scores with their intervals, tests and verdicts, in the form of `_evidence`.

-- P(Z > z) for a standard normal Z, to a relative error of 1.2e-7, by a Chebyshev fit to erfc.
CREATE OR REPLACE TEMPORARY MACRO erfc_from(x, t) AS t * exp(-x * x + list_reduce(
    [0.17087277, -0.82215223, 1.48851587, -1.13520398, 0.27886807,
     -0.18628806, 0.09678418, 0.37409196, 1.00002368, -1.26551223]::DOUBLE[],
    lambda total, coefficient: total * t + coefficient
));
CREATE OR REPLACE TEMPORARY MACRO upper_tail(z) AS
(z < 0)::INTEGER + if(z < 0, -0.5, 0.5) * erfc_from(abs(z) / sqrt(2), 1 / (1 + abs(z) / sqrt(8)));

CREATE OR REPLACE TEMPORARY TABLE verdicts AS
WITH labels AS (
    SELECT layer, unit, NULL AS concept_id, dead FROM _ranges
    UNION ALL
    SELECT layer, unit, concept_id, false FROM judged_labels
), tested AS (
    SELECT
        labels.*, auc, average_precision, base_rate, coalesce(support, 0) AS support,
        coalesce(others, 0) < 10 AS everywhere,
        -- Texts of like length must give as much to compare as 10 texts against 10 others would.
        CASE WHEN least(support, others) >= 10 AND variance <= 21 / 1200
            THEN upper_tail((auc - 0.5) / sqrt(variance))
        END AS p_value,
        -- Wilson's 95% interval, for a proportion that has the same variance at 0.5.
        4 * 1.96 ** 2 * variance AS k,
        (auc + k / 2) / (1 + k) AS centre,
        sqrt(k * auc * (1 - auc) + k * k / 4) / (1 + k) AS margin
    FROM labels LEFT JOIN held_out_scores AS scores
        ON (scores.layer, scores.unit) = (labels.layer, labels.unit)
        AND scores.concept_id IS NOT DISTINCT FROM labels.concept_id
), scaled AS (
    -- Benjamini and Hochberg's correction: over the units, and apart from that over their concepts.
    SELECT
        *, p_value * count(p_value) OVER family / count(*) OVER (family ORDER BY p_value) AS bound
    FROM tested WINDOW family AS (PARTITION BY concept_id IS NULL)
), corrected AS (
    SELECT
        *,
        CASE WHEN p_value IS NOT NULL THEN min(bound) OVER (
            PARTITION BY concept_id IS NULL ORDER BY p_value DESC
        ) END AS q_value
    FROM scaled
)
SELECT
    layer, unit, concept_id, auc, centre - margin AS auc_low, centre + margin AS auc_high,
    average_precision, base_rate, support, p_value, q_value,
    CASE
        WHEN dead THEN 'dead'
        WHEN support >= 10 AND everywhere THEN 'unsupported'
        WHEN q_value IS NULL THEN 'too rare to test'
        WHEN q_value < 0.05 AND auc >= 0.7 THEN 'supported'
        WHEN q_value < 0.05 AND auc >= 0.6 THEN 'weak'
        ELSE 'unsupported'
    END AS verdict
FROM corrected JOIN layers USING (layer)
ORDER BY depth, unit, concept_id NULLS FIRST;

DROP TABLE held_out_scores;
