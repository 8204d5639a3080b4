-- The mean Euclidean distance between the word vectors of two of a unit's concepts, averaged over
-- a layer's units that have such a pair.

CREATE VIEW concept_distance AS
WITH embedded AS (
    SELECT layer, unit, rank, vector FROM alignments JOIN _vectors USING (concept_id)
), by_unit AS (
    SELECT layer, unit, avg(list_distance(one.vector, other.vector)) AS distance
    FROM embedded AS one JOIN embedded AS other USING (layer, unit)
    WHERE one.rank < other.rank
    GROUP BY layer, unit
)
SELECT layer, count(unit) AS units, avg(distance) AS distance
FROM layers LEFT JOIN by_unit USING (layer)
WHERE _done('vectors')
GROUP BY layer, depth
ORDER BY depth;
