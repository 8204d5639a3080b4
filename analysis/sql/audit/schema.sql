-- What `shortcuts` adds. A cue is a mined string or, with an id below 0, a concept of the user's.
-- Outcomes are lists of log-probabilities.

-- Wilson's 95% interval for a share: its lower end for z = -1.96, and its upper for 1.96.
-- It is rounded so that a share of 0 or 1 is exactly at an end.
CREATE MACRO _wilson(share, n, z) AS abs(round(
    (share + z * z / (2 * n) + z * sqrt(share * (1 - share) / n + z * z / (4 * n * n)))
    / (1 + z * z / n), 12
));

CREATE VIEW accuracy AS
SELECT
    split, count(*) AS texts, count(*) FILTER (NOT correct) AS errors,
    avg(correct::INTEGER) AS accuracy,
    _wilson(avg(correct::INTEGER), count(*), -1.96) AS low,
    _wilson(avg(correct::INTEGER), count(*), 1.96) AS high
FROM predictions JOIN _texts USING (text_id) WHERE correct IS NOT NULL
GROUP BY split ORDER BY min(text_id);

CREATE VIEW confusion AS
SELECT split, actual, predicted, count(*) AS texts
FROM predictions JOIN _texts USING (text_id) WHERE correct IS NOT NULL
GROUP BY ALL ORDER BY ALL;

CREATE TABLE _neutral (word VARCHAR);

CREATE TABLE _cues (
    cue_id INTEGER, name VARCHAR, class INTEGER,
    strings VARCHAR[], regexes VARCHAR[], variants VARCHAR[]
);
CREATE TABLE _cue_occurrences (cue_id INTEGER, text_id INTEGER);
CREATE TABLE _screened (cue_id INTEGER, text_id INTEGER, inserting BOOLEAN, edited FLOAT[]);
CREATE TABLE _chosen (cue_id INTEGER, class INTEGER);

-- jobs/audit/edits.py describes the edit.
CREATE TABLE _trials (
    cue_id INTEGER, text_id INTEGER, inserting BOOLEAN,
    start INTEGER, "end" INTEGER, string VARCHAR, filler VARCHAR, edited FLOAT[], control FLOAT[]
);
CREATE TABLE _effects (
    cue_id INTEGER, rank INTEGER, class INTEGER, texts INTEGER, share DOUBLE, reach DOUBLE,
    insertions INTEGER, flips_on_insertion DOUBLE, insertion_control DOUBLE,
    insertion_low DOUBLE, insertion_high DOUBLE,
    removals INTEGER, flips_on_removal DOUBLE, removal_control DOUBLE,
    removal_low DOUBLE, removal_high DOUBLE
);

CREATE TABLE _carriers (cue_id INTEGER, depth SMALLINT, units INTEGER[]);
CREATE TABLE _undoings (
    cue_id INTEGER, text_id INTEGER, inserting BOOLEAN,
    ablated FLOAT[], random_units INTEGER[], control FLOAT[]
);
CREATE TABLE _undone (
    cue_id INTEGER, undone DOUBLE, undone_low DOUBLE, undone_high DOUBLE, undone_control DOUBLE,
    side_effect DOUBLE
);

CREATE VIEW _findings AS
SELECT
    cue_id, rank, _cues.name, _classes.name AS label, _effects.* EXCLUDE (cue_id, rank, class),
    layer, _carriers.units, _undone.* EXCLUDE (cue_id), variants
FROM _effects
JOIN _cues USING (cue_id)
LEFT JOIN _classes ON _classes.class = _effects.class
LEFT JOIN _carriers USING (cue_id)
LEFT JOIN layers USING (depth)
LEFT JOIN _undone USING (cue_id);

CREATE VIEW shortcuts AS
SELECT * EXCLUDE (cue_id) RENAME (name AS string) FROM _findings WHERE cue_id >= 0 ORDER BY rank;
CREATE VIEW own_concepts AS
SELECT * EXCLUDE (cue_id, variants) FROM _findings WHERE cue_id < 0 ORDER BY rank;

-- `label` is the class within which texts were compared, or NULL for all of them.
CREATE TABLE own_evidence AS
SELECT ''::VARCHAR AS name, ''::VARCHAR AS label, * EXCLUDE (concept_id) FROM _evidence;

CREATE TABLE explanations (
    text_id INTEGER, predicted VARCHAR, probability FLOAT, rival VARCHAR, margin FLOAT,
    spans STRUCT(start INTEGER, "end" INTEGER, effect FLOAT, predicted VARCHAR)[],
    units STRUCT(layer VARCHAR, unit INTEGER, effect FLOAT, start INTEGER, "end" INTEGER)[]
);
