-- A run database. docs/sql.md describes the public names; those with "_" may change.
-- Every stored view and macro must work in DuckDB 1.4, which cannot read a stored if().

CREATE TABLE run (key VARCHAR PRIMARY KEY, value VARCHAR);

CREATE TABLE layers (layer VARCHAR, depth SMALLINT, units INTEGER);

-- The ledger: a shard's rows and its entry here are committed together.
CREATE TABLE _shards (stage VARCHAR, shard INTEGER, shard_size INTEGER);

-- The model saw the first `seen` characters. `position` is the text's rank by length. The texts
-- of each --append are ranked apart, from the next multiple of 512.
CREATE TABLE _texts (
    text_id INTEGER, text VARCHAR, label VARCHAR, target VARCHAR, key VARCHAR, split VARCHAR,
    source VARCHAR, line BIGINT, length INTEGER, truncated BOOLEAN, seen INTEGER, position INTEGER
);
CREATE VIEW texts AS SELECT * EXCLUDE (seen, position) FROM _texts;

CREATE TABLE _draws (text_id INTEGER, draw INTEGER);

CREATE TABLE skipped (
    source VARCHAR, line BIGINT, key VARCHAR, reason VARCHAR, duplicate_of INTEGER
);

-- A shard is 512 consecutive positions, stored unit by unit, and cell = position + 512 * unit.
-- So cells count up by one through a whole layer, and take no space. Text ids would take 2 bytes.
-- Naming the compression saves DuckDB trying every kind, which is a quarter of the writing.
CREATE TABLE _activations (
    depth SMALLINT USING COMPRESSION rle,
    unit INTEGER USING COMPRESSION rle,
    cell INTEGER USING COMPRESSION bitpacking,
    activation FLOAT
);
-- With --shards, it gives way to a view of these Parquet files.
CREATE TABLE _shard_files (name VARCHAR);
CREATE VIEW activations AS
SELECT layer, unit, text_id, activation
FROM _activations JOIN layers USING (depth) JOIN _texts ON position = cell - 512 * unit;

CREATE TABLE top_texts (
    layer VARCHAR, unit INTEGER, rank INTEGER, text_id INTEGER, activation FLOAT
);

CREATE TABLE _ranges (
    layer VARCHAR, unit INTEGER,
    min_activation FLOAT, max_activation FLOAT, mean_activation DOUBLE, dead BOOLEAN
);

-- Morfessor's model, if it was trained on this corpus.
CREATE TABLE _segmentations (segmentations VARCHAR);

-- `replica` is a hash of the candidate's replicated text.
CREATE TABLE _text_candidates (text_id INTEGER, concept VARCHAR, kind VARCHAR, replica BLOB);

CREATE TABLE _concepts (concept_id INTEGER, concept VARCHAR, kind VARCHAR, replica_id INTEGER);
CREATE VIEW concepts AS SELECT * EXCLUDE (replica_id) FROM _concepts;

CREATE TABLE _candidates (layer VARCHAR, unit INTEGER, concept_id INTEGER);

-- Activations on a concept: replicated, for every candidate; alone, for the aligned ones.
CREATE TABLE _replicated (depth SMALLINT, unit INTEGER, concept_id INTEGER, activation FLOAT);
CREATE TABLE _alone (depth SMALLINT, unit INTEGER, concept_id INTEGER, activation FLOAT);

CREATE VIEW doa AS
SELECT layer, unit, concept_id, activation AS doa FROM _replicated JOIN layers USING (depth);

-- Candidates with one replicated text ("win", "win win") count once, as the shortest.
CREATE VIEW _distinct_doa AS
SELECT layer, unit, concept_id, concept, kind, doa
FROM doa JOIN _concepts USING (concept_id)
WHERE doa IS NOT NULL
QUALIFY row_number() OVER (
    PARTITION BY layer, unit, replica_id ORDER BY length(concept), concept
) = 1;

-- With --score grounded: where each unit's best candidates by DoA occur, and how they then score.
CREATE VIEW _shortlists AS
FROM doa WHERE doa IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY layer, unit ORDER BY doa DESC, concept_id) <= 100;
CREATE TABLE _shortlist_occurrences (concept_id INTEGER, text_id INTEGER);
CREATE TABLE _grounded (layer VARCHAR, unit INTEGER, concept_id INTEGER, value DOUBLE);

CREATE TABLE alignments (
    layer VARCHAR, unit INTEGER, rank INTEGER,
    concept_id INTEGER, concept VARCHAR, kind VARCHAR, doa FLOAT
);

CREATE TABLE occurrences (concept_id INTEGER, text_id INTEGER);

CREATE TABLE selectivity (
    layer VARCHAR, unit INTEGER,
    replicate DOUBLE, one_instance DOUBLE, inclusion DOUBLE, random DOUBLE
);

CREATE TABLE bottom_texts (
    layer VARCHAR, unit INTEGER, rank INTEGER, text_id INTEGER, activation FLOAT
);
CREATE TABLE quantile_texts (
    layer VARCHAR, unit INTEGER, quantile DOUBLE, text_id INTEGER, activation FLOAT
);
CREATE TABLE _spreads (layer VARCHAR, unit INTEGER, deviation DOUBLE, length_correlation DOUBLE);

-- `class` is the label's, or else the predicted one. A translator has only a loss.
CREATE TABLE _classes (class INTEGER, name VARCHAR);
CREATE TABLE _predictions (
    text_id INTEGER, class INTEGER, predicted INTEGER, log_probabilities FLOAT[], loss FLOAT
);
CREATE VIEW predictions AS
SELECT
    text_id, _classes.name AS predicted,
    list_transform(log_probabilities, lambda value: exp(value)::FLOAT) AS probabilities, loss,
    actual.name AS actual, actual.class = _predictions.predicted AS correct
FROM _predictions
JOIN _texts USING (text_id)
LEFT JOIN _classes ON _classes.class = _predictions.predicted
LEFT JOIN (FROM _classes WHERE (SELECT value FROM run WHERE key = 'classes_from') = 'labels') AS actual
    ON actual.class = CASE WHEN label IS NOT NULL THEN _predictions.class END
ORDER BY text_id;

-- A unit is interpretable if its best concept drives it harder than any text of the corpus.
CREATE VIEW units AS
SELECT _ranges.*, best > max_activation AS interpretable, length_correlation
FROM _ranges
LEFT JOIN (
    SELECT layer, unit, max(doa) AS best FROM doa WHERE EXISTS (FROM alignments) GROUP BY ALL
) USING (layer, unit)
LEFT JOIN _spreads USING (layer, unit);
