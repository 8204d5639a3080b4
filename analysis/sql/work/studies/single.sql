-- Each candidate's string once, with the units that want it. Those of one length are neighbours.
SELECT
    row_number() OVER (ORDER BY max(depth), length(concept), concept) - 1 AS item,
    concept,
    list({depth: depth, unit: unit, concept_id: concept_id}) AS wanted
FROM _candidates JOIN concepts USING (concept_id) JOIN layers USING (layer)
GROUP BY concept
