SELECT text_id AS item, text_id, left(text, seen + 1000) AS text, seen FROM _texts
