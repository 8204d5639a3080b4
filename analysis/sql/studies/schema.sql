-- What the studies' stages store, and what their views share. docs/sql.md describes the views.

CREATE TABLE _all_occurrences (concept_id INTEGER, text_id INTEGER);

-- A unit's activation on a candidate alone, and on a top text with the candidate occluded.
CREATE TABLE _all_alone (depth SMALLINT, unit INTEGER, concept_id INTEGER, activation FLOAT);
CREATE TABLE _occluded (
    depth SMALLINT, unit INTEGER, concept_id INTEGER, text_id INTEGER, activation FLOAT
);

-- A unit's mean over the texts that contain a candidate, and over the rest.
CREATE TABLE _split_means (
    layer VARCHAR, unit INTEGER, concept_id INTEGER, positive DOUBLE, negative DOUBLE
);

CREATE TABLE _selectivity_by_m (
    layer VARCHAR, unit INTEGER, m INTEGER,
    replicate DOUBLE, one_instance DOUBLE, inclusion DOUBLE, random DOUBLE
);

CREATE TABLE _occluded_losses (concept_id INTEGER, text_id INTEGER, loss FLOAT);

CREATE TABLE _vectors (concept_id INTEGER, vector DOUBLE[]);
CREATE TABLE _dendrogram (
    node INTEGER, concept_id INTEGER, place INTEGER,
    left_node INTEGER, right_node INTEGER, distance DOUBLE, size INTEGER
);

-- Each view asks this, so that it is empty, and not partly right, while its stage is under way.
CREATE MACRO _done(stage) AS
'stage.' || stage || '.state' IN (SELECT key FROM run WHERE value = 'done');

CREATE MACRO _pearson(x, y) AS nullif(corr(x, y), 'NaN');

-- A phrase's words are counted much as concepts/words.py splits them: punctuation marks too.
CREATE MACRO _words(concept, kind) AS
CASE WHEN kind <> 'phrase' THEN 1 ELSE greatest(2, len(regexp_extract_all(
    concept,
    '(\pL\.){2,}|\d+([.,:]\d+)+|\pL*n[''’]t\b|\b[''’](s|d|m|re|ve|ll)\b|\.{2,}|-{2,}'
    '|([^\PL\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|\pN|\pM)+|\S'
))) END;

-- Each unit's candidates from best to worst, by the `value` column of a view of scores.
CREATE MACRO _ranked(scores) AS TABLE
SELECT
    layer, unit,
    row_number() OVER (PARTITION BY layer, unit ORDER BY value DESC, length(concept), concept)
        AS rank,
    concept_id, concept, kind, value
FROM query_table(scores) JOIN concepts USING (concept_id)
WHERE value IS NOT NULL;

CREATE MACRO _aligned_by(scores) AS TABLE
SELECT ranked.* FROM _ranked(scores) AS ranked JOIN layers USING (layer)
WHERE rank <= (SELECT value::INTEGER FROM run WHERE key = 'top_m')
ORDER BY depth, unit, rank;

CREATE VIEW _doa AS
SELECT layer, unit, concept_id, doa AS value FROM _distinct_doa WHERE _done('replicate');

CREATE VIEW _units_per_concept AS
SELECT
    layer, depth,
    row_number() OVER (PARTITION BY layer ORDER BY count(*) DESC, concept_id) AS rank,
    concept_id, concept, kind, count(*) AS units
FROM alignments JOIN layers USING (layer)
GROUP BY layer, depth, concept_id, concept, kind;

CREATE VIEW _last_layer_concepts AS
FROM _units_per_concept WHERE depth = (SELECT max(depth) FROM layers);

-- Each unit with each of its top texts, and each of its candidates that the text contains.
CREATE VIEW _in_top_texts AS
SELECT layer, unit, concept_id, text_id
FROM top_texts JOIN _all_occurrences USING (text_id)
SEMI JOIN _candidates USING (layer, unit, concept_id);

CREATE VIEW _top_text_counts AS SELECT layer, unit, count(*) AS k FROM top_texts GROUP BY ALL;
