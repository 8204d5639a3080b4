-- grounded(u, c) = drive * prediction, on the half of the corpus that chooses the concepts.
--   drive: how far DoA(u, c) is from the unit's mean towards its highest activation, at most 1.
--   prediction: Pearson's r between "contains c" and the unit's activation, among texts of like
--   length. The unit's top texts are left out, as they contain its candidates by construction.

INSERT INTO _grounded
WITH choosing AS (
    SELECT text_id, _stratum(length) AS stratum
    FROM texts JOIN _kept USING (text_id)
    WHERE $score = 'grounded' AND draw % 2 = 0
), common_enough AS (
    -- In 5 texts or more, and in so few that M of them together are in at most half.
    SELECT concept_id FROM _shortlist_occurrences
    GROUP BY concept_id
    HAVING count(*) BETWEEN 5 AND (SELECT count(*) FROM choosing) / (2 * $top_m)
), residuals AS MATERIALIZED (
    SELECT
        layer, unit, text_id,
        activation - avg(activation) OVER (PARTITION BY layer, unit, stratum) AS residual
    FROM activations JOIN choosing USING (text_id) ANTI JOIN top_texts USING (layer, unit, text_id)
    WHERE activation IS NOT NULL
), spreads AS (
    SELECT layer, unit, count(*) AS texts, sum(residual ** 2) AS squares FROM residuals GROUP BY ALL
), sums AS (
    SELECT layer, unit, concept_id, doa, count(*) AS containing, sum(residual) AS total
    FROM _shortlists
    SEMI JOIN common_enough USING (concept_id)
    JOIN _shortlist_occurrences USING (concept_id)
    JOIN residuals USING (layer, unit, text_id)
    GROUP BY ALL
)
SELECT
    layer, unit, concept_id,
    least((doa - mean_activation) / (max_activation - mean_activation), 1)
        * total / sqrt(squares * containing * (1 - containing / texts))
FROM sums JOIN spreads USING (layer, unit) JOIN _ranges USING (layer, unit)
WHERE containing >= 5 AND total > 0 AND doa > mean_activation AND squares > 0;
