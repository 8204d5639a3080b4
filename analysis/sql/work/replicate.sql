-- Each replicated text once, with the units that want it.
SELECT
    row_number() OVER (ORDER BY replica_id) - 1 AS item,
    min(concept) AS concept,
    list({depth: depth, unit: unit, concept_id: concept_id}) AS wanted
FROM _candidates JOIN _concepts USING (concept_id) JOIN layers USING (layer)
GROUP BY replica_id
