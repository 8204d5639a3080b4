-- $1: the sample's text ids.
SELECT first + unit AS id, text_id, activation
FROM activations JOIN numbered USING (layer)
WHERE text_id IN (SELECT unnest($1))
