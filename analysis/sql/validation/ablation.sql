-- What setting units to their means does to the loss, beside what random units do on those texts.
-- The standard error is that of the difference between the two.

INSERT INTO _ablation
SELECT
    layer, unit, concept_id, _ablated.units, contains,
    count(_ablated.loss - intact.loss),
    avg(_ablated.loss - intact.loss),
    avg(random_loss - intact.loss),
    stddev_samp(_ablated.loss - random_loss) / sqrt(count(_ablated.loss - random_loss))
FROM _ablated JOIN layers USING (depth) JOIN _predictions AS intact USING (text_id)
GROUP BY depth, layer, unit, concept_id, _ablated.units, contains
ORDER BY depth, unit, concept_id, contains DESC;

-- On texts with its concepts, a unit pushes a class up by as much as the class falls without it.
-- Logits are centred on the mean of all classes. Unlike probabilities, they do not saturate.
INSERT INTO class_effects
WITH pairs AS (
    SELECT
        depth, unit, name, _classes.class,
        intact.log_probabilities[_classes.class + 1] AS with_unit,
        _ablated.log_probabilities[_classes.class + 1] AS without,
        list_avg(intact.log_probabilities) - list_avg(_ablated.log_probabilities) AS shift
    FROM _ablated JOIN _predictions AS intact USING (text_id) CROSS JOIN _classes
    WHERE contains AND unit IS NOT NULL
)
SELECT layer, unit, name, avg(with_unit - without - shift), avg(exp(with_unit) - exp(without))
FROM pairs JOIN layers USING (depth)
GROUP BY depth, layer, unit, class, name
ORDER BY depth, unit, class;
