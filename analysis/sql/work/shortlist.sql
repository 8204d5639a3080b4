-- With --score grounded, the half of the corpus that chooses the concepts.
SELECT row_number() OVER (ORDER BY text_id) - 1 AS item, text_id, left(text, seen) AS text
FROM _texts JOIN _kept USING (text_id)
WHERE $score = 'grounded' AND draw % 2 = 0
