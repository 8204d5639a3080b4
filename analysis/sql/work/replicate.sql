-- Each replicated text once, with the units that want it. Those that need the same graph are
-- neighbours: that goes by their deepest layer, by how many of its units want them (which is
-- rounded up to a power of 4), and by their period.
SELECT
    row_number() OVER (ORDER BY deepest, width, length(concept), replica_id) - 1 AS item,
    concept,
    wanted
FROM (
    SELECT
        replica_id,
        min(concept) AS concept,
        list({depth: depth, unit: unit, concept_id: concept_id}) AS wanted,
        max(depth) AS deepest,
        len(list_filter(list(depth), lambda other: other = max(depth))) AS units_there,
        ceil(log2(greatest(units_there, 2)) / 2) AS width
    FROM _candidates JOIN _concepts USING (concept_id) JOIN layers USING (layer)
    GROUP BY replica_id
)
