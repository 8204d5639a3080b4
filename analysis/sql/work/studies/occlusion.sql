-- Each top text with each candidate in it, once, and the units that want the pair. Shortest first.
WITH sampled_units AS (
    SELECT layer, depth, unit FROM _ranges JOIN layers USING (layer)
    WHERE NOT dead
    QUALIFY row_number() OVER (PARTITION BY layer ORDER BY md5($seed || ':' || unit))
        <= coalesce($sample_units, units)
), pairs AS (
    SELECT
        text_id, concept_id,
        list({depth: depth, unit: unit, concept_id: concept_id, text_id: text_id}) AS wanted
    FROM _in_top_texts JOIN sampled_units USING (layer, unit)
    GROUP BY text_id, concept_id
)
SELECT
    row_number() OVER (ORDER BY position, concept_id) - 1 AS item,
    text, seen, concept, kind, wanted
FROM pairs JOIN _texts USING (text_id) JOIN concepts USING (concept_id)
