-- A diagnosis is one command on one data set. Every table of the diagnostics has its key, in the
-- column `diagnosis`, which is how its rows are found when it is replaced.

CREATE TABLE _diagnoses (
    diagnosis VARCHAR, command VARCHAR, name VARCHAR, data VARCHAR, settings VARCHAR,
    items_hash VARCHAR, state VARCHAR
);

CREATE VIEW diagnoses AS
SELECT
    * EXCLUDE (items_hash),
    (
        SELECT round(sum(try_cast(value AS DOUBLE)), 2) FROM run
        WHERE starts_with(key, 'stage.' || diagnosis || '/') AND ends_with(key, '.seconds')
    ) AS seconds
FROM _diagnoses;
