-- The model's 30 commonest concepts, and how many units of each layer are aligned to them.

CREATE VIEW concepts_across_layers AS
WITH commonest AS (
    SELECT
        row_number() OVER (ORDER BY sum(units) DESC, concept_id) AS rank, concept_id, concept, kind
    FROM _units_per_concept
    GROUP BY concept_id, concept, kind
), counts AS (
    SELECT layer, concept_id, units AS aligned FROM _units_per_concept
)
SELECT rank, concept, kind, layer, coalesce(aligned, 0) AS units
FROM commonest CROSS JOIN layers LEFT JOIN counts USING (layer, concept_id)
WHERE rank <= 30
ORDER BY rank, depth;
