-- Every focus, with its item's tokens up to the last prediction. Like lengths share a shard.
SELECT
    row_number() OVER (ORDER BY len(word_ids), item_id, focus_id) - 1 AS item,
    item_id, focus_id, kind, first, stop, ids[:len(word_ids)] AS ids, word_ids, rival_id
FROM _foci JOIN _decomposed USING (diagnosis, item_id)
WHERE diagnosis = $diagnosis
