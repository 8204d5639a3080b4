-- Concepts or terms, by how many units of each of two runs have them. Reads `found`, which has a
-- row for each that a unit has, and whose `later` says in which run.
-- A row with no layer is of the whole runs. Layers that only one run has get no rows of their own.

WITH counts AS (
    SELECT
        layer, kind, string,
        count(DISTINCT (layer, unit)) FILTER (NOT later) AS units,
        count(DISTINCT (layer, unit)) FILTER (later) AS other_units
    FROM found
    GROUP BY GROUPING SETS ((layer, kind, string), (kind, string))
)
SELECT *, CASE WHEN units = 0 THEN 'gained' WHEN other_units = 0 THEN 'lost' ELSE 'kept' END AS change
FROM counts
WHERE layer IS NULL OR list_contains($layers, layer)
ORDER BY
    list_position($layers, layer) NULLS FIRST, change, units + other_units DESC, string, kind
