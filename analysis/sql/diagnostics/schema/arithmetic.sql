-- The arithmetic study.

CREATE TABLE arithmetic_errors (
    diagnosis VARCHAR, cell VARCHAR, seed INTEGER, validation_error DOUBLE, language VARCHAR,
    error DOUBLE
);

-- The best network is chosen on validation data, and so is the same one for every language.
CREATE VIEW arithmetic_cells AS
SELECT
    diagnosis, cell, language, count(*) AS networks,
    arg_min(error, validation_error) AS best, avg(error) AS mean
FROM arithmetic_errors
GROUP BY ALL
ORDER BY ALL;

CREATE VIEW arithmetic_strategies AS
SELECT
    diagnosis, split_part(target, ' ', 1) AS strategy, subset AS language,
    any_value(score) FILTER (target LIKE '% result') AS r,
    any_value(untrained) FILTER (target LIKE '% result') AS untrained_r,
    any_value(mse) FILTER (target LIKE '% result') AS error,
    any_value(score) FILTER (target LIKE '% mode') AS mode_accuracy
FROM probe_scores
WHERE diagnosis = 'probe:strategies' AND regexp_full_match(subset, 'L\d[LR]?')
GROUP BY ALL
ORDER BY ALL;
