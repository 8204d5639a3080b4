-- Each layer's counts of units and concepts, and its mean selectivities.
SELECT
    layer, units, count(*) FILTER (dead) AS dead,
    avg(interpretable::INTEGER) AS interpretable,
    (SELECT count(DISTINCT concept_id) FROM alignments WHERE layer = layers.layer)
        AS concepts,
    avg(COLUMNS(['replicate', 'one_instance', 'inclusion', 'random']))
FROM layers LEFT JOIN units USING (layer) LEFT JOIN selectivity USING (layer, unit)
GROUP BY layer, depth, units ORDER BY depth
