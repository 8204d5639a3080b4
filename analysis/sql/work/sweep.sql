-- Every text, shortest first, so that a shard has few lengths and its batches are full.
SELECT position AS item, position, text FROM _texts
