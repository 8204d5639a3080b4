-- Ablation's margins, and its screen. docs/sql.md describes the public names.

-- A `margin` is summed over a condition's items, in bits.
ALTER TABLE _ablated_counts ADD COLUMN margin DOUBLE;

-- In each round, ablation 0 is the intact model.
CREATE TABLE _screened_groups (
    diagnosis VARCHAR, round INTEGER, ablation_id BIGINT, layer VARCHAR, units INTEGER[],
    "columns" INTEGER[]
);
CREATE TABLE _screened_margins (
    diagnosis VARCHAR, round INTEGER, ablation_id BIGINT, condition_id BIGINT, margin DOUBLE
);

-- What a group gains in one condition does not make up for what it loses in another.
CREATE VIEW ablation_screen AS
WITH intact AS (
    SELECT diagnosis, round, condition_id, margin AS intact
    FROM _screened_margins WHERE ablation_id = 0
), harms AS (
    SELECT
        diagnosis, round, ablation_id,
        sum(greatest(intact - margin, 0) ORDER BY condition_id) AS harm
    FROM _screened_margins JOIN intact USING (diagnosis, round, condition_id)
    GROUP BY diagnosis, round, ablation_id
)
SELECT diagnosis, round, ablation_id AS "group", layer, units, harm
FROM harms JOIN _screened_groups USING (diagnosis, round, ablation_id)
WHERE ablation_id > 0
ORDER BY diagnosis, round, ablation_id;

-- A group's pool is itself and its random groups. A unit's is all the units of its layer or, after
-- a screen, random ones. A unit of the kind 'screened' is in no pool, as it was not drawn at random.
-- The p-value is the share of the pool, the ablation included, that does at least as much harm.
CREATE VIEW _ablation_measures AS
WITH scores AS (
    SELECT
        diagnosis, ablation_id, condition_id, unnest(['accuracy', 'margin']) AS measure,
        unnest([correct::DOUBLE, margin]) / nullif(items, 0) AS score
    FROM _ablated_counts JOIN _ablated_conditions USING (diagnosis, condition_id)
), measured AS (
    SELECT *, (kind <> 'screened')::INTEGER AS pooled,
        max(score) FILTER (kind = 'intact')
            OVER (PARTITION BY diagnosis, condition_id, measure) AS intact
    FROM scores JOIN _ablations USING (diagnosis, ablation_id)
)
SELECT
    diagnosis, condition_id, ablation_id, kind, ablated, layer, unit, measure, intact, score,
    (sum(pooled * score) OVER pool - pooled * score)
        / nullif(sum(pooled) OVER pool - pooled, 0) AS control,
    CASE WHEN score IS NOT NULL THEN
        (sum(pooled) OVER (pool ORDER BY score) + 1 - pooled) / (sum(pooled) OVER pool + 1 - pooled)
    END AS p_value
FROM measured
WINDOW pool AS (PARTITION BY diagnosis, condition_id, measure, coalesce(layer, ablated))
QUALIFY kind IN ('unit', 'screened', 'group');

CREATE OR REPLACE VIEW ablation_effects AS
SELECT
    diagnosis, family, suite, condition, ablated, layer, unit, items, skipped, intact,
    score AS accuracy, _wilson(score, items, -1.96) AS low, _wilson(score, items, 1.96) AS high,
    intact - score AS harm, control AS control_accuracy, p_value
FROM _ablation_measures JOIN _ablated_conditions USING (diagnosis, condition_id)
WHERE measure = 'accuracy'
ORDER BY diagnosis, condition_id, ablation_id;

CREATE VIEW ablation_margins AS
SELECT
    diagnosis, family, suite, condition, ablated, layer, unit, items, intact, score AS margin,
    intact - score AS harm, control AS control_margin, p_value
FROM _ablation_measures JOIN _ablated_conditions USING (diagnosis, condition_id)
WHERE measure = 'margin' AND score IS NOT NULL
ORDER BY diagnosis, condition_id, ablation_id;
