-- Sel(u) = (mean of a over S+ - mean of a over S-) / (max of a over S - min of a over S)
-- S is the corpus, and S- its texts that contain none of u's aligned concepts.

INSERT INTO selectivity
WITH containing AS (
    SELECT DISTINCT layer, unit, text_id, true AS contains
    FROM alignments JOIN occurrences USING (concept_id)
), random_sample AS (
    SELECT text_id, true AS sampled FROM _draws WHERE draw < 1000
), corpus_means AS (
    SELECT
        layer, unit,
        avg(activation) FILTER (contains IS NULL) AS negative,
        avg(activation) FILTER (contains) AS inclusion,
        avg(activation) FILTER (sampled) AS random
    FROM activations
    LEFT JOIN containing USING (layer, unit, text_id)
    LEFT JOIN random_sample USING (text_id)
    GROUP BY layer, unit
), replicated AS (
    SELECT layer, unit, avg(doa) AS replicate FROM alignments GROUP BY layer, unit
), alone AS (
    SELECT layer, unit, avg(activation) AS one_instance
    FROM _alone JOIN layers USING (depth) GROUP BY layer, unit
), ranges AS (
    SELECT layer, unit, CASE WHEN NOT dead THEN max_activation::DOUBLE - min_activation END AS range
    FROM _ranges
)
SELECT
    layer, unit,
    (replicate - negative) / range,
    (one_instance - negative) / range,
    (inclusion - negative) / range,
    (random - negative) / range
FROM ranges
JOIN layers USING (layer)
LEFT JOIN corpus_means USING (layer, unit)
LEFT JOIN replicated USING (layer, unit)
LEFT JOIN alone USING (layer, unit)
ORDER BY depth, unit;
