-- In each layer, the units that were asked for, or else the three that vary most.
DELETE FROM _plotted_units WHERE diagnosis = getvariable('diagnosis');

INSERT INTO _plotted_units
SELECT diagnosis, layer, unit
FROM states
WHERE diagnosis = getvariable('diagnosis') AND isfinite(activation)
    AND coalesce(list_contains(getvariable('units')::INTEGER[], unit), item_id < 200)
GROUP BY diagnosis, layer, unit
QUALIFY getvariable('units') IS NOT NULL
    OR row_number() OVER (PARTITION BY layer ORDER BY var_pop(activation) DESC, unit) <= 3;
