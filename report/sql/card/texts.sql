-- The texts $1.
SELECT text_id, left(text, seen) AS text, label, truncated
FROM _texts WHERE text_id IN (SELECT unnest($1))
ORDER BY text_id
