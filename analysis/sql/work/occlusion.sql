-- Each top text with each candidate in it, once, and the units that want the pair. Shortest first.
SELECT
    row_number() OVER (ORDER BY position, concept_id) - 1 AS item,
    text, seen, concept, kind, wanted
FROM (
    SELECT
        text_id, concept_id,
        list({depth: depth, unit: unit, concept_id: concept_id, text_id: text_id}) AS wanted
    FROM _in_top_texts JOIN layers USING (layer)
    GROUP BY text_id, concept_id
)
JOIN _texts USING (text_id) JOIN concepts USING (concept_id)
