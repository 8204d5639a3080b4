CREATE TABLE _ablations (
    diagnosis VARCHAR,
    ablation_id BIGINT,
    kind VARCHAR,  -- intact, unit, group or control
    ablated VARCHAR,  -- a control has its group's name
    layer VARCHAR,
    unit INTEGER,
    "columns" INTEGER[]  -- of the mask
);

CREATE TABLE _ablated_conditions (
    diagnosis VARCHAR,
    condition_id BIGINT,
    family VARCHAR,
    suite VARCHAR,
    condition VARCHAR,
    items BIGINT,
    skipped BIGINT
);

CREATE TABLE _ablated_counts (
    diagnosis VARCHAR, ablation_id BIGINT, condition_id BIGINT, correct BIGINT
);

-- A unit's controls are all the other units of its layer, and a group's are its random groups.
-- The p-value is the share of that pool, itself included, that does at least as much harm.
CREATE VIEW ablation_effects AS
WITH measured AS (
    SELECT *, correct / nullif(items, 0) AS accuracy,
        max(accuracy) FILTER (kind = 'intact') OVER (PARTITION BY diagnosis, condition_id) AS intact
    FROM _ablated_counts
    JOIN _ablations USING (diagnosis, ablation_id)
    JOIN _ablated_conditions USING (diagnosis, condition_id)
)
SELECT diagnosis, family, suite, condition, ablated, layer, unit, items, skipped, intact, accuracy,
    _wilson(accuracy, items, -1.96) AS low,
    _wilson(accuracy, items, 1.96) AS high,
    intact - accuracy AS harm,
    (sum(accuracy) OVER pool - accuracy) / nullif(count(*) OVER pool - 1, 0) AS control_accuracy,
    CASE WHEN items > 0 THEN cume_dist() OVER (pool ORDER BY accuracy) END AS p_value
FROM measured
WINDOW pool AS (PARTITION BY diagnosis, condition_id, coalesce(layer, ablated))
QUALIFY kind IN ('unit', 'group')
ORDER BY diagnosis, condition_id, ablation_id;
