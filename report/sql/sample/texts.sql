-- $1 random texts, in a random order. A swept run has no `_draws` to take them from.
SELECT text_id, label FROM texts ORDER BY md5(text_id::VARCHAR) LIMIT $1
