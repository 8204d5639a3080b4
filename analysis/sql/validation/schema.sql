-- Copied from the run of the model's untrained twin, whose units have concepts of their own.
CREATE TABLE twin (
    layer VARCHAR, unit INTEGER, interpretable BOOLEAN,
    replicate DOUBLE, one_instance DOUBLE, inclusion DOUBLE, random DOUBLE,
    auc DOUBLE, average_precision DOUBLE, base_rate DOUBLE, support INTEGER, verdict VARCHAR
);

CREATE TABLE _second_evidence AS FROM _evidence;
CREATE VIEW second_evidence AS
SELECT * EXCLUDE (concept_id) FROM _second_evidence WHERE concept_id IS NULL;

-- A unit's activation on a text into which one of its concepts was put.
CREATE TABLE _inserted (
    depth SMALLINT, unit INTEGER, concept_id INTEGER, text_id INTEGER, activation FLOAT
);
CREATE TABLE insertion (
    layer VARCHAR, unit INTEGER, concept_id INTEGER,
    texts INTEGER, change DOUBLE, effect_size DOUBLE, raised DOUBLE
);

-- A text's outcome without one unit, or without all of a layer's units that share a concept; and
-- its loss without as many `random_units` of that layer.
CREATE TABLE _ablated (
    depth SMALLINT, unit INTEGER, concept_id INTEGER, units INTEGER[],
    text_id INTEGER, contains BOOLEAN, loss FLOAT, log_probabilities FLOAT[],
    random_units INTEGER[], random_loss FLOAT
);
CREATE TABLE _ablation (
    layer VARCHAR, unit INTEGER, concept_id INTEGER, units INTEGER[], contains BOOLEAN,
    texts INTEGER, loss_change DOUBLE, random_loss_change DOUBLE, standard_error DOUBLE
);
CREATE VIEW ablation AS SELECT * EXCLUDE (concept_id, units) FROM _ablation WHERE unit IS NOT NULL;
CREATE VIEW group_ablation AS SELECT * EXCLUDE (unit) FROM _ablation WHERE unit IS NULL;

CREATE TABLE class_effects (
    layer VARCHAR, unit INTEGER, class VARCHAR, logit DOUBLE, probability DOUBLE
);
