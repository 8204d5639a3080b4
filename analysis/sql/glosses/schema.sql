-- Glosses. docs/glosses.md describes the public names.

-- `key` decides a text's half, and its group within the held-out one.
CREATE TABLE _gloss_texts (text_id INTEGER, key BIGINT, sites INTEGER);

-- The layers that have glosses. They need not be those of `layers`.
CREATE TABLE _gloss_layers (layer VARCHAR, depth SMALLINT, units INTEGER);

-- The dictionary whose features those are, if any. The last three are of a sample of the corpus.
CREATE TABLE dictionaries (
    layer VARCHAR, format VARCHAR, features INTEGER, reads VARCHAR, writes VARCHAR, sparse BOOLEAN,
    positions INTEGER, firings DOUBLE, variance_explained DOUBLE
);

-- `mean` to `intercept` are of the fitting half, and `texts` counts held-out ones where it fires.
CREATE TABLE _glosses (
    layer VARCHAR, unit INTEGER, gloss VARCHAR,
    r DOUBLE, r_low DOUBLE, r_high DOUBLE, average_precision DOUBLE, base_rate DOUBLE,
    table_r DOUBLE, density DOUBLE, dead BOOLEAN, texts INTEGER, signed BOOLEAN,
    mean DOUBLE, variance DOUBLE, lowest FLOAT, highest FLOAT, threshold FLOAT, intercept FLOAT
);

CREATE TABLE gloss_terms (
    layer VARCHAR, unit INTEGER, rank INTEGER, kind VARCHAR, string VARCHAR,
    weight DOUBLE, r DOUBLE, average_precision DOUBLE
);

CREATE TABLE top_tokens (
    layer VARCHAR, unit INTEGER, rank INTEGER, token VARCHAR, sites INTEGER, mean_activation FLOAT
);

-- `activations` are those of a text's sites from number `first` on. The peak, or else the miss, is
-- at number `place`. A site's pattern has a bit for each term that holds, and the lowest is rank 1.
CREATE TABLE _gloss_examples (
    layer VARCHAR, unit INTEGER, level DOUBLE, miss VARCHAR, rank INTEGER, text_id INTEGER,
    place INTEGER, first INTEGER, activations FLOAT[], patterns INTEGER[]
);
-- The characters of each site, for the texts that are examples.
CREATE TABLE _site_spans (text_id INTEGER, starts INTEGER[], stops INTEGER[]);

CREATE VIEW _contexts AS
SELECT
    layer, unit, level, miss, rank, text_id,
    starts[place + 1] AS start, stops[place + 1] AS stop,
    activations[place - first + 1] AS activation, predictions[place - first + 1] AS prediction,
    starts[first + 1 : first + len(activations)] AS starts,
    stops[first + 1 : first + len(activations)] AS stops,
    activations, predictions
FROM (
    SELECT *, list_transform(patterns, lambda pattern: (intercept + coalesce(list_sum(
        list_transform(weights, lambda weight, nth: weight * ((pattern >> (nth - 1)) & 1))
    ), 0))::FLOAT) AS predictions
    FROM _gloss_examples
    JOIN (SELECT layer, unit, intercept FROM _glosses) USING (layer, unit)
    LEFT JOIN (SELECT layer, unit, list(weight ORDER BY rank) AS weights FROM gloss_terms GROUP BY ALL)
        USING (layer, unit)
)
JOIN _site_spans USING (text_id);

CREATE VIEW gloss_examples AS SELECT * EXCLUDE (miss) FROM _contexts WHERE miss IS NULL;
CREATE VIEW gloss_misses AS SELECT * EXCLUDE (level) FROM _contexts WHERE miss IS NOT NULL;

CREATE VIEW peaks AS
SELECT
    layer, unit, rank, text_id, starts[place + 1] AS start, stops[place + 1] AS stop,
    activations[place - first + 1] AS activation
FROM _gloss_examples JOIN _site_spans USING (text_id) WHERE level = 1;

CREATE TABLE _label_scores (
    layer VARCHAR, unit INTEGER, label VARCHAR, source VARCHAR, sites BIGINT,
    r DOUBLE, r_low DOUBLE, r_high DOUBLE, average_precision DOUBLE, base_rate DOUBLE
);

CREATE MACRO _gloss_verdict(dead, texts, r_low) AS CASE
    WHEN dead THEN 'dead'
    WHEN texts < 10 THEN 'too rare to test'
    WHEN r_low >= 0.7 THEN 'strong'
    WHEN r_low >= 0.4 THEN 'partial'
    ELSE 'poor'
END;

CREATE VIEW glosses AS
SELECT
    layer, unit, gloss, r, r_low, r_high, average_precision, base_rate, table_r, density,
    _gloss_verdict(dead, texts, r_low) AS verdict
FROM _glosses;

CREATE VIEW label_scores AS
SELECT
    label.* EXCLUDE (source), _gloss_verdict(dead, texts, label.r_low) AS verdict, source
FROM _label_scores AS label JOIN _glosses USING (layer, unit);

-- Copied from the run of the model's untrained twin, whose units have glosses of their own.
CREATE TABLE twin_glosses AS FROM glosses;
