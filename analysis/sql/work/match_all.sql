-- What the model saw of every text.
SELECT text_id AS item, text_id, left(text, seen) AS text FROM _texts
