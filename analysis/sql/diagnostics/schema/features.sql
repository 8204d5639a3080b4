-- Interventions in transformers, and on features other than number.

-- `pattern` is the class's mean training state. For a number, `class` is NULL, and it is the
-- covariance of the state with that number.
CREATE TABLE intervention_features (
    diagnosis VARCHAR, layer VARCHAR, fold INTEGER, class VARCHAR, weights DOUBLE[], bias DOUBLE,
    pattern DOUBLE[]
);

CREATE TABLE intervention_values (
    diagnosis VARCHAR, item_id INTEGER, true_value VARCHAR, wrong_value VARCHAR
);
