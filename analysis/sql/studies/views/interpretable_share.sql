-- The share of a layer's live units whose highest DoA exceeds their highest corpus activation.

CREATE VIEW interpretable_share AS
SELECT
    layer,
    count(*) FILTER (NOT dead) AS live_units,
    count(*) FILTER (interpretable) AS interpretable_units,
    interpretable_units / nullif(live_units, 0) AS share
FROM units JOIN layers USING (layer)
WHERE _done('alignments')
GROUP BY layer, depth
ORDER BY depth;
