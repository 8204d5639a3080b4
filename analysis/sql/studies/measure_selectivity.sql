-- selectivity.sql, for each unit's M best candidates by DoA at M = 1, 3, 5 and 10.

CREATE OR REPLACE TEMPORARY TABLE best AS FROM _ranked('_doa') WHERE rank <= 10;

-- A set of texts is a bit for each text. As rows, the sets would be as large as the activations.
SET VARIABLE last_text = (SELECT max(text_id) FROM texts);
CREATE OR REPLACE TEMPORARY TABLE labels AS
WITH concept_texts AS (
    SELECT concept_id, bitstring_agg(text_id, 0, getvariable('last_text')) AS texts
    FROM _all_occurrences SEMI JOIN best USING (concept_id)
    GROUP BY concept_id
)
SELECT
    row_number() OVER ()::INTEGER AS label, layer, unit, m,
    avg(best.value) AS replicate, avg(_single.value) AS one_instance, bit_or(texts) AS containing
FROM best
JOIN unnest([1, 3, 5, 10]) AS sizes(m) ON rank <= m
JOIN _single USING (layer, unit, concept_id)
LEFT JOIN concept_texts USING (concept_id)
GROUP BY layer, unit, m;

INSERT INTO _selectivity_by_m
WITH means AS (
    SELECT label, coalesce(get_bit(containing, text_id), 0) AS contains, avg(activation) AS mean
    FROM activations JOIN labels USING (layer, unit)
    GROUP BY label, contains
), corpus_means AS (
    SELECT
        label,
        any_value(mean) FILTER (contains = 0) AS negative,
        any_value(mean) FILTER (contains = 1) AS inclusion
    FROM means GROUP BY label
), sampled AS (
    SELECT layer, unit, avg(activation) AS random
    FROM activations JOIN _draws USING (text_id) WHERE draw < 1000 GROUP BY layer, unit
)
SELECT
    layer, unit, m,
    (COLUMNS(['replicate', 'one_instance', 'inclusion', 'random']) - negative)
        / (max_activation::DOUBLE - min_activation)
FROM labels
JOIN corpus_means USING (label)
JOIN _ranges USING (layer, unit)
LEFT JOIN sampled USING (layer, unit);

DROP TABLE labels;
DROP TABLE best;
