-- The units that were asked for, or else the three that vary most for their layers. Every layer
-- shows the same ones, since a cell's states and gates share their units.
INSERT INTO _plotted_units
WITH shares AS (
    SELECT unit, var_pop(activation) / nullif(avg(var_pop(activation)) OVER (PARTITION BY layer), 0)
        AS share
    FROM states
    WHERE diagnosis = $diagnosis AND item_id < 200 AND isfinite(activation)
    GROUP BY layer, unit
), liveliest AS (
    SELECT unit FROM shares GROUP BY unit ORDER BY sum(share) DESC, unit LIMIT 3
)
SELECT
    $diagnosis,
    unnest(coalesce($units::INTEGER[], (SELECT list(unit) FROM liveliest)));
