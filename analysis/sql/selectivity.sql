-- Sel(u) = (mean of a over S+ - mean of a over S-) / (max of a over S - min of a over S)
-- S is the corpus, and S- its texts that contain none of u's aligned concepts.
-- With --keep, the means are those of the sample, and of a rare label's texts beyond it.

SET VARIABLE last_draw = (SELECT max(draw) FROM _kept);

INSERT INTO selectivity
WITH concept_texts AS (
    -- A bit for each text. As rows, a common concept would make this as large as `activations`.
    SELECT concept_id, bitstring_agg(draw, 0, getvariable('last_draw')) AS texts
    FROM occurrences JOIN _kept USING (text_id) GROUP BY concept_id
), containing AS MATERIALIZED (
    -- Grouping by one small number is much faster than by a depth and a unit.
    SELECT row_number() OVER ()::INTEGER AS u, depth, unit, bit_or(texts) AS texts
    FROM _ranges
    JOIN layers USING (layer)
    LEFT JOIN alignments USING (layer, unit)
    LEFT JOIN concept_texts USING (concept_id)
    GROUP BY depth, unit
), sums AS (
    SELECT
        u, get_bit(texts, draw) IS NOT DISTINCT FROM 1 AS contains, draw < 1000 AS sampled,
        sum(activation) AS total, count(activation) AS n
    FROM _activations
    JOIN _kept ON position = cell - 512 * unit
    JOIN containing USING (depth, unit)
    GROUP BY ALL
    UNION ALL
    SELECT u, true, false, sum(activation), count(activation)
    FROM _beyond_sample JOIN containing USING (depth, unit) WHERE concept_id IS NULL GROUP BY u
), corpus_means AS (
    SELECT
        depth, unit,
        sum(total) FILTER (NOT contains) / sum(n) FILTER (NOT contains) AS negative,
        sum(total) FILTER (contains) / sum(n) FILTER (contains) AS inclusion,
        sum(total) FILTER (sampled) / sum(n) FILTER (sampled) AS random
    FROM sums JOIN containing USING (u) GROUP BY ALL
), replicated AS (
    SELECT layer, unit, avg(doa) AS replicate FROM alignments GROUP BY ALL
), alone AS (
    SELECT depth, unit, avg(activation) AS one_instance FROM _alone GROUP BY ALL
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
LEFT JOIN corpus_means USING (depth, unit)
LEFT JOIN replicated USING (layer, unit)
LEFT JOIN alone USING (depth, unit)
ORDER BY depth, unit;
