-- Filler is made of these: of the 100 commonest words, the half that says least about the class.

INSERT INTO _neutral
WITH sample AS (
    SELECT text_id, actual, lower(left(text, seen)) AS text
    FROM audited JOIN _texts USING (text_id) WHERE draw < 20000
), counts AS (
    SELECT word, actual, count(DISTINCT text_id) AS n
    FROM (
        SELECT
            text_id, actual,
            unnest(regexp_extract_all(text, '[\p{Han}\p{Hiragana}\p{Katakana}]|[\pL\pM]+|\pN+'))
                AS word
        FROM sample
    )
    GROUP BY ALL
), shares AS (
    SELECT word, n, n / sum(n) OVER (PARTITION BY word) AS share, base
    FROM counts
    JOIN (SELECT actual, count(*) / sum(count(*)) OVER () AS base FROM sample GROUP BY actual)
        USING (actual)
), common AS (
    SELECT word, round(sum(share * ln(share / base)), 9) AS divergence
    FROM shares GROUP BY word ORDER BY sum(n) DESC, word LIMIT 100
)
SELECT word FROM common
QUALIFY row_number() OVER (ORDER BY divergence, word) <= (count(*) OVER () + 1) // 2;
