-- Sel(u) = (mean of a over S+ - mean of a over S-) / (max of a over S - min of a over S)
-- S is the corpus, and S- its texts that contain none of u's aligned concepts.

SET VARIABLE last_text = (SELECT max(text_id) FROM texts);

INSERT INTO selectivity
WITH containing AS (
    -- A bit for each text. As rows, a common concept would make this as large as `activations`.
    SELECT layer, unit, bitstring_agg(text_id, 0, getvariable('last_text')) AS texts
    FROM alignments JOIN occurrences USING (concept_id) GROUP BY layer, unit
), random_sample AS (
    SELECT text_id, true AS sampled FROM _draws WHERE draw < 1000
), corpus_means AS (
    SELECT
        layer, unit,
        avg(activation) FILTER (get_bit(texts, text_id) IS DISTINCT FROM 1) AS negative,
        avg(activation) FILTER (get_bit(texts, text_id) = 1) AS inclusion,
        avg(activation) FILTER (sampled) AS random
    FROM activations
    LEFT JOIN containing USING (layer, unit)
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
