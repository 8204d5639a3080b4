-- By length, so that a shard makes few batches.
SELECT row_number() OVER (ORDER BY len(words), item_id) - 1 AS item, item_id, words, wanted
FROM _sequences
WHERE diagnosis = $diagnosis AND len(wanted) > 0
