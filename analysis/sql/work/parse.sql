-- What the model saw of each text that is a top text of a live unit, once.
SELECT row_number() OVER (ORDER BY text_id) - 1 AS item, text_id, left(text, seen) AS text
FROM _texts
WHERE text_id IN (SELECT text_id FROM top_texts JOIN _ranges USING (layer, unit) WHERE NOT dead)
