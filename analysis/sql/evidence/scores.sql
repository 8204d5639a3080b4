-- `tests`: how well "contains the concept" separates a unit's high activations from its
-- low ones, on the judged texts less those `left_out`. A label is one concept, or any of them.
-- The judged_ views are the arguments of `judge`, in analysis/evidence.py.

CREATE OR REPLACE TEMPORARY TABLE strata AS
SELECT text_id, _stratum(length) AS stratum FROM judged_texts;

-- A set of texts is a bit for each. As rows, common concepts would fill the memory.
SET VARIABLE last_text = (SELECT max(text_id) FROM judged_texts);
CREATE OR REPLACE TEMPORARY MACRO set_of(text_id) AS
bitstring_agg(text_id, 0, coalesce(getvariable('last_text'), 0));

-- Sorting and joining on one small number is much faster than on a layer's name and a unit.
CREATE OR REPLACE TEMPORARY TABLE numbered AS
SELECT
    layer, unit, row_number() OVER ()::INTEGER AS u,
    min_activation AS lowest, nullif(max_activation - min_activation, 0) AS range, omitted
FROM judged_ranges
LEFT JOIN (SELECT layer, unit, set_of(text_id) AS omitted FROM left_out GROUP BY layer, unit)
    USING (layer, unit);

-- Average precision takes activations in bins, which are narrowest near the unit's lowest. A small
-- corpus gets more, as each of its texts counts for more.
SET VARIABLE bins = (SELECT least(greatest(2 ** 24 / count(*), 1024), 32768)::INTEGER FROM strata);
CREATE OR REPLACE TEMPORARY VIEW held_out AS
SELECT
    u, text_id, stratum, activation,
    coalesce(getvariable('bins') * sqrt((activation - lowest) / range), 0)::USMALLINT AS bin
FROM judged_activations JOIN numbered USING (layer, unit) JOIN strata USING (text_id)
WHERE activation IS NOT NULL AND get_bit(omitted, text_id) IS DISTINCT FROM 1;

CREATE OR REPLACE TEMPORARY TABLE positives AS
WITH containing AS (
    SELECT concept_id, set_of(text_id) AS texts
    FROM judged_occurrences SEMI JOIN strata USING (text_id) GROUP BY concept_id
), labels AS MATERIALIZED (
    SELECT u, concept_id, bit_or(texts) AS texts
    FROM judged_labels JOIN numbered USING (layer, unit) JOIN containing USING (concept_id)
    GROUP BY GROUPING SETS ((u, concept_id), (u))
), ranked AS (
    SELECT u, text_id, stratum, bin, (rank() OVER peers + count(*) OVER peers) / 2 AS midrank
    FROM held_out WINDOW peers AS (PARTITION BY u, stratum ORDER BY activation)
)
SELECT u, concept_id, stratum, bin, midrank
FROM ranked JOIN labels USING (u) WHERE get_bit(texts, text_id) = 1;

CREATE OR REPLACE TEMPORARY TABLE held_out_scores AS
WITH sizes AS (
    SELECT u, stratum, count(*) AS n FROM held_out GROUP BY ALL
), by_stratum AS (
    SELECT u, concept_id, n, count(*) AS n1, n - n1 AS n0, sum(midrank) - n1 * (n1 + 1) / 2 AS wins
    FROM positives JOIN sizes USING (u, stratum) GROUP BY u, concept_id, stratum, n
), aucs AS (
    -- Mann and Whitney's U, summed over the strata. Its variance under chance is taken as if no
    -- activations tied. Allowing for ties would let one firing of a sparse unit look significant.
    SELECT
        u, concept_id, sum(n1) AS support, nullif(sum(n1 * n0), 0) AS pairs,
        sum(wins) / pairs AS auc,
        sum(n1 * n0 * (n + 1.0) / 12) / pairs ** 2 AS variance
    FROM by_stratum GROUP BY u, concept_id
), from_the_top AS (
    SELECT u, bin, sum(count(*)) OVER (PARTITION BY u ORDER BY bin DESC) AS above
    FROM held_out GROUP BY u, bin
), steps AS (
    SELECT
        u, concept_id, bin, count(*) AS here,
        sum(here) OVER (PARTITION BY u, concept_id ORDER BY bin DESC) AS found
    FROM positives GROUP BY u, concept_id, bin
), precisions AS (
    SELECT u, concept_id, sum(here * found / above) / sum(here) AS average_precision
    FROM steps JOIN from_the_top USING (u, bin) GROUP BY u, concept_id
)
SELECT
    layer, unit, aucs.concept_id, auc, variance, average_precision,
    support, texts - support AS others, support / texts AS base_rate
FROM aucs
JOIN precisions
    ON precisions.u = aucs.u AND precisions.concept_id IS NOT DISTINCT FROM aucs.concept_id
JOIN (SELECT u, sum(n) AS texts FROM sizes GROUP BY u) AS totals ON totals.u = aucs.u
JOIN numbered ON numbered.u = aucs.u;

CREATE OR REPLACE TEMPORARY TABLE tests AS
WITH labels AS (
    SELECT layer, unit, NULL AS concept_id, dead FROM _ranges
    UNION ALL
    SELECT layer, unit, concept_id, false FROM judged_labels
)
SELECT
    row_number() OVER () AS test, labels.*, auc, variance, average_precision, base_rate,
    coalesce(support, 0) AS support, coalesce(others, 0) AS others,
    -- Texts of like length must give as much to compare as 10 texts against 10 others would.
    CASE WHEN least(scores.support, scores.others) >= 10 AND variance <= 21 / 1200
        THEN (auc - 0.5) / sqrt(variance)
    END AS z
FROM labels LEFT JOIN held_out_scores AS scores
    ON (scores.layer, scores.unit) = (labels.layer, labels.unit)
    AND scores.concept_id IS NOT DISTINCT FROM labels.concept_id;

DROP TABLE held_out_scores;
DROP VIEW held_out;
DROP TABLE positives;
DROP TABLE numbered;
DROP TABLE strata;
DROP TABLE left_out;
