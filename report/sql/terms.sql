-- Each glossed unit's terms, for the search.
SELECT coalesce(list(string ORDER BY rank) FILTER (rank IS NOT NULL), []) AS terms
FROM (SELECT layer, unit FROM _glosses) JOIN _gloss_layers USING (layer)
LEFT JOIN gloss_terms USING (layer, unit)
GROUP BY depth, unit ORDER BY depth, unit
