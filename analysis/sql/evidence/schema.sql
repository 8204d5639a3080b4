-- Texts are compared only within 50 strata of length. Texts of one length share a stratum.
CREATE MACRO _stratum(length) AS
(50 * (rank() OVER (ORDER BY length) - 1) // count(*) OVER ())::TINYINT;

-- How well "contains the concept" predicts a unit. concept_id is NULL for any of the unit's.
CREATE TABLE _evidence (
    layer VARCHAR, unit INTEGER, concept_id INTEGER,
    auc DOUBLE, auc_low DOUBLE, auc_high DOUBLE, average_precision DOUBLE, base_rate DOUBLE,
    support INTEGER, p_value DOUBLE, q_value DOUBLE, verdict VARCHAR
);
CREATE VIEW evidence AS SELECT * EXCLUDE (concept_id) FROM _evidence WHERE concept_id IS NULL;
CREATE VIEW concept_evidence AS FROM _evidence WHERE concept_id IS NOT NULL;
