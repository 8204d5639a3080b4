-- $1 random texts, in a random order. A swept run has no `_draws` to take them from.
-- $2: whether --keep has stored the activations of only some.
SELECT text_id, label FROM texts
WHERE NOT $2 OR text_id IN (SELECT text_id FROM activations WHERE $2)
ORDER BY md5(text_id::VARCHAR) LIMIT $1
