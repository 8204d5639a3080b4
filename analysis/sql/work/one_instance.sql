-- Each aligned string once, with the units that want it.
SELECT
    row_number() OVER (ORDER BY max(depth), length(concept), concept) - 1 AS item,
    concept,
    list({depth: depth, unit: unit, concept_id: concept_id}) AS wanted
FROM alignments JOIN layers USING (layer)
GROUP BY concept
