-- Each stage that has begun: see analysis/stage_records.py. `parameters` is a JSON object.
CREATE TABLE _stages (
    name VARCHAR, fingerprint VARCHAR, parameters VARCHAR,
    reads VARCHAR[], writes VARCHAR[], "rows" VARCHAR
);
