-- These queries take the parameters of those in card/. Shading shows the distance from `origin`.
SELECT unit AS id, glosses.* EXCLUDE (layer, unit), own.* EXCLUDE (layer, unit)
FROM glosses JOIN (
    SELECT layer, unit, texts, signed, intercept, CASE WHEN signed THEN mean ELSE 0 END AS origin
    FROM _glosses
) AS own USING (layer, unit)
WHERE layer = $1 AND unit BETWEEN $2 AND $3
ORDER BY id
