-- Every text, shortest first, so that a shard has few lengths and its batches are full.
-- What follows the model's limit is left behind, but for enough to keep the last word whole.
SELECT
    position AS item, position, text_id, length, left(text, seen + 1000) AS text,
    $keep IS NULL OR position IN (FROM sampled) AS kept
FROM _texts
