-- In the order of their texts, so that the items of a shard share their beginnings.
SELECT row_number() OVER (ORDER BY variants[1].regions, item_id) - 1 AS item,
    item_id, formula, variants
FROM test_items
WHERE diagnosis = $diagnosis
