-- One item, if Morfessor is to be trained on this corpus: the corpus's words and their counts.
SELECT 0 AS item, list(word) AS words, list(count) AS counts
FROM (
    SELECT word, count(*) AS count
    FROM (
        SELECT unnest(regexp_extract_all(lower(left(text, seen)), '\pL+')) AS word
        FROM _texts WHERE $morphemes = 'corpus'
    )
    GROUP BY word
)
HAVING count(*) > 0
