-- The heat map beside the clusters: how many of the last layer's units two concepts share.

CREATE VIEW co_occurrence AS
WITH commonest AS (
    SELECT top.rank, top.concept, top.kind, list(unit) AS units
    FROM _last_layer_concepts AS top JOIN alignments USING (layer, concept_id)
    WHERE top.rank <= 30
    GROUP BY ALL
)
SELECT
    one.concept, one.kind, other.concept AS other_concept, other.kind AS other_kind,
    len(list_intersect(one.units, other.units)) AS units
FROM commonest AS one, commonest AS other
ORDER BY one.rank, other.rank;
