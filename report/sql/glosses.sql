-- The glosses of the unit table. An untested one has no scores here: luck would sort it first.
SELECT
    gloss, verdict AS fit, density,
    CASE WHEN verdict IN ('strong', 'partial', 'poor') THEN r END AS r,
    CASE WHEN verdict IN ('strong', 'partial', 'poor') THEN table_r END AS table_r
FROM glosses JOIN _gloss_layers USING (layer)
ORDER BY depth, unit
