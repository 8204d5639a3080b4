-- The texts $1, with the characters of their sites.
SELECT
    text_id, left(text, seen) AS text, label, truncated, _gloss_texts.key % 2 = 1 AS held_out,
    starts, stops
FROM _texts JOIN _gloss_texts USING (text_id) JOIN _site_spans USING (text_id)
WHERE text_id IN (SELECT unnest($1))
ORDER BY text_id
