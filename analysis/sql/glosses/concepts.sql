-- Each glossed unit's concepts, as the parts of one label.
SELECT layer, unit, list(concept ORDER BY rank) AS strings, list(kind ORDER BY rank) AS kinds
FROM alignments SEMI JOIN _glosses USING (layer, unit)
GROUP BY layer, unit ORDER BY layer, unit
