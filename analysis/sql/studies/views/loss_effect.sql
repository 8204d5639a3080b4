-- Does the last layer give more units to the concepts that the loss depends on?
-- DEL(c) = the mean, over the corpus, of loss(text with c occluded) - loss(text).
-- The difference is 0 for a text without c, and a sample stands for the texts with it.

CREATE VIEW loss_effect AS
WITH effects AS (
    SELECT
        concept_id, count(*) AS texts, count(occluded.loss) AS sampled,
        avg(occluded.loss::DOUBLE - intact.loss) AS mean_difference
    FROM occurrences
    JOIN _predictions AS intact USING (text_id)
    LEFT JOIN _occluded_losses AS occluded USING (concept_id, text_id)
    WHERE intact.loss IS NOT NULL
    GROUP BY concept_id
)
SELECT
    concept, kind, units, coalesce(texts, 0) AS texts, coalesce(sampled, 0) AS sampled,
    CASE WHEN effects.texts IS NULL THEN 0 ELSE mean_difference * effects.texts END
        / (SELECT nullif(count(loss), 0) FROM _predictions) AS del
FROM _last_layer_concepts LEFT JOIN effects USING (concept_id)
WHERE _done('loss_effect')
ORDER BY rank;

CREATE VIEW loss_correlation AS
SELECT count(del) AS concepts, _pearson(units, del) AS r
FROM loss_effect HAVING _done('loss_effect');
