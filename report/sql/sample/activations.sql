-- $1: the sample's text ids.
SELECT id, text_id, activation
FROM activations JOIN numbered USING (layer, unit)
WHERE text_id IN (SELECT unnest($1))
