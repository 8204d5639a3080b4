-- What putting a concept into a text does to the unit. The effect size is in standard deviations
-- of the unit over the corpus.

INSERT INTO insertion
WITH changes AS (
    SELECT depth, layer, unit, concept_id, _inserted.activation - activations.activation AS change
    FROM _inserted JOIN layers USING (depth) JOIN activations USING (layer, unit, text_id)
)
SELECT
    layer, unit, concept_id,
    count(change), avg(change), avg(change) / deviation, avg((change > 0)::INTEGER)
FROM changes JOIN _spreads USING (layer, unit)
GROUP BY depth, layer, unit, concept_id, deviation
ORDER BY depth, unit, concept_id;
