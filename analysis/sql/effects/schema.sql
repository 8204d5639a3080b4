-- What a language model's glossed units do. docs/effects.md describes the public names.

CREATE TABLE _promoted_tokens (
    layer VARCHAR, unit INTEGER, rank INTEGER, token VARCHAR, logit FLOAT, token_id INTEGER
);
CREATE VIEW promoted_tokens AS SELECT * EXCLUDE (token_id) FROM _promoted_tokens;

-- Means over the tokens of one text at which the unit fires, or is silent. Changes are in nats.
CREATE TABLE _token_ablations (
    layer VARCHAR, unit INTEGER, text_id INTEGER, fires BOOLEAN, tokens INTEGER,
    random_unit INTEGER, loss_change DOUBLE, random_loss_change DOUBLE,
    promoted_change DOUBLE, random_promoted_change DOUBLE,
    suppressed_change DOUBLE, random_suppressed_change DOUBLE
);

CREATE VIEW token_ablation AS
SELECT
    layer, unit, fires, count(*) AS texts, sum(tokens)::BIGINT AS tokens,
    avg(loss_change) AS loss_change, avg(random_loss_change) AS random_loss_change,
    stddev_samp(trial.loss_change - trial.random_loss_change) / sqrt(count(trial.loss_change))
        AS standard_error,
    avg(promoted_change) AS promoted_change, avg(random_promoted_change) AS random_promoted_change,
    stddev_samp(trial.promoted_change - trial.random_promoted_change)
        / sqrt(count(trial.promoted_change)) AS promoted_standard_error,
    avg(suppressed_change) AS suppressed_change,
    avg(random_suppressed_change) AS random_suppressed_change
FROM _token_ablations AS trial
GROUP BY layer, unit, fires
ORDER BY layer, unit, fires DESC;
