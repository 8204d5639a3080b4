-- How many different concepts a layer's units are aligned to.

CREATE VIEW unique_concepts AS
SELECT layer, units, count(concept_id) AS alignments, count(DISTINCT concept_id) AS concepts
FROM layers LEFT JOIN alignments USING (layer)
WHERE _done('alignments')
GROUP BY layer, depth, units
ORDER BY depth;
