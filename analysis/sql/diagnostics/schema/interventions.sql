-- Interventions. The items are in `sequences`. docs/sql.md describes the public names.

-- sigmoid(weights . state + bias) is the probability of a plural, for the items of this fold.
CREATE TABLE intervention_probes (
    diagnosis VARCHAR, layer VARCHAR, fold INTEGER, weights DOUBLE[], bias DOUBLE
);

-- `margin` is log2 p(right form) - log2 p(wrong form). `surprisals` has an entry for each word.
CREATE TABLE _interventions (
    diagnosis VARCHAR, item_id INTEGER, edit VARCHAR, eta DOUBLE, position INTEGER, margin FLOAT,
    surprisals FLOAT[], layers VARCHAR[], logits_before FLOAT[], logits_after FLOAT[]
);

CREATE VIEW intervention_logits AS
SELECT
    diagnosis, item_id, edit, eta, unnest(layers) AS layer,
    unnest(logits_before) AS logit_before, unnest(logits_after) AS logit_after
FROM _interventions;

CREATE VIEW intervention_words AS
WITH intact AS (SELECT diagnosis, item_id, surprisals AS before FROM _interventions WHERE edit = 'none')
SELECT
    diagnosis, item_id, edit, eta, generate_subscripts(words, 1) - 1 AS position,
    unnest(words) AS word, unnest(surprisals) AS surprisal,
    unnest(surprisals) - unnest(before) AS change
FROM _interventions JOIN intact USING (diagnosis, item_id) JOIN _sequences USING (diagnosis, item_id);

CREATE VIEW intervention_items AS
SELECT
    diagnosis, item_id, edit, eta, margin, margin > 0 AS correct,
    margin - any_value(CASE WHEN edit = 'none' THEN margin END)
        OVER (PARTITION BY diagnosis, item_id) AS margin_change
FROM _interventions;

CREATE TABLE interventions (
    diagnosis VARCHAR, subset VARCHAR, edit VARCHAR, eta DOUBLE, items INTEGER,
    accuracy DOUBLE, low DOUBLE, high DOUBLE, repaired INTEGER, broken INTEGER,
    margin_change DOUBLE, verb_change DOUBLE, other_change DOUBLE
);
