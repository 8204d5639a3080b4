-- How many of a layer's aligned concepts the studies of word vectors had to leave out.

CREATE VIEW vector_coverage AS
SELECT layer, count(concept_id) AS concepts, concepts - count(vector) AS without_vector
FROM layers LEFT JOIN _units_per_concept USING (layer, depth) LEFT JOIN _vectors USING (concept_id)
WHERE _done('vectors')
GROUP BY layer, depth
ORDER BY depth;
