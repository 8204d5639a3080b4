-- Each layer's 30 concepts that are aligned to most units.

CREATE VIEW concepts_per_layer AS
SELECT layer, rank, concept, kind, units
FROM _units_per_concept
WHERE rank <= 30
ORDER BY depth, rank;
