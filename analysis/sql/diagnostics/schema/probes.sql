-- States, and the probes that read them. docs/sql.md describes the public names.
-- In the tables with "_", position -1 stands for a whole text.

-- `wanted` lists the positions whose states are stored.
CREATE TABLE _sequences (
    diagnosis VARCHAR, item_id INTEGER, text VARCHAR, words VARCHAR[], anchor INTEGER,
    subset VARCHAR, split VARCHAR, source VARCHAR, line BIGINT, wanted INTEGER[]
);
CREATE VIEW sequences AS SELECT * EXCLUDE (wanted) FROM _sequences;

CREATE TABLE _states (
    diagnosis VARCHAR, untrained BOOLEAN, layer VARCHAR, item_id INTEGER, position INTEGER,
    state FLOAT[]
);
CREATE VIEW state_vectors AS
SELECT
    diagnosis, layer, item_id, nullif(position, -1) AS position,
    nullif(position, -1) - anchor AS step, words[nullif(position, -1) + 1] AS word, state
FROM _states JOIN _sequences USING (diagnosis, item_id)
WHERE NOT untrained;
CREATE VIEW states AS
SELECT
    * EXCLUDE (state), generate_subscripts(state, 1) - 1 AS unit, unnest(state) AS activation
FROM state_vectors;

CREATE TABLE _state_layers (diagnosis VARCHAR, layer VARCHAR, depth INTEGER, units INTEGER);
CREATE TABLE _plotted_units (diagnosis VARCHAR, unit INTEGER);

CREATE TABLE _probe_targets (
    diagnosis VARCHAR, target VARCHAR, item_id INTEGER, position INTEGER,
    class VARCHAR, value DOUBLE
);

-- The probe of all steps together has no `step`. With two classes, the first has zero weights.
CREATE TABLE probe_weights (
    diagnosis VARCHAR, target VARCHAR, layer VARCHAR, step INTEGER, class VARCHAR,
    weights DOUBLE[], bias DOUBLE
);
CREATE TABLE probe_units (
    diagnosis VARCHAR, target VARCHAR, layer VARCHAR, unit INTEGER, rank INTEGER, importance DOUBLE
);

-- On held-out texts. `probe` is trained, untrained or control.
CREATE TABLE probe_predictions (
    diagnosis VARCHAR, target VARCHAR, layer VARCHAR, probe VARCHAR, item_id INTEGER,
    position INTEGER, class VARCHAR, predicted_class VARCHAR, value DOUBLE, predicted_value DOUBLE
);

CREATE TABLE probe_scores (
    diagnosis VARCHAR, target VARCHAR, layer VARCHAR, subset VARCHAR, measure VARCHAR,
    score DOUBLE, low DOUBLE, high DOUBLE, majority DOUBLE, untrained DOUBLE, control DOUBLE,
    r2 DOUBLE, mse DOUBLE, texts INTEGER, samples INTEGER
);

CREATE TABLE probe_masking (
    diagnosis VARCHAR, target VARCHAR, layer VARCHAR, action VARCHAR, k INTEGER, refitted BOOLEAN,
    top DOUBLE, random DOUBLE
);

CREATE TABLE _generalisation (
    diagnosis VARCHAR, target VARCHAR, subset VARCHAR, trained_layer VARCHAR, trained_step INTEGER,
    tested_layer VARCHAR, tested_step INTEGER, score DOUBLE, samples INTEGER
);
CREATE VIEW temporal_generalisation AS
SELECT diagnosis, target, trained_layer AS layer, subset, trained_step, tested_step, score, samples
FROM _generalisation WHERE trained_layer = tested_layer AND trained_step IS NOT NULL;
CREATE VIEW spatial_generalisation AS
SELECT diagnosis, target, trained_step AS step, subset, trained_layer, tested_layer, score, samples
FROM _generalisation WHERE trained_step IS NOT DISTINCT FROM tested_step;

-- Of agreement items. `verb` is a position, and a verdict needs both forms in the vocabulary.
CREATE TABLE _verbs (
    diagnosis VARCHAR, item_id INTEGER, verb INTEGER, wrong_verb VARCHAR, number VARCHAR,
    fold INTEGER
);
CREATE TABLE _verdicts (diagnosis VARCHAR, item_id INTEGER, correct BOOLEAN);
