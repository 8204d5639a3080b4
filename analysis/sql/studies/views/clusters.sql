-- The dendrogram of the last layer's 30 commonest concepts: centroid linkage of their word vectors.
-- Its leaves come first. The other rows are SciPy's linkage matrix.

CREATE VIEW clusters AS
SELECT node, concept, kind, place, left_node, right_node, distance, size
FROM _dendrogram LEFT JOIN concepts USING (concept_id)
ORDER BY node;
