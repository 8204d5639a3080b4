-- One item: what the model saw of random texts, up to 20 million characters, and their classes.
WITH sample AS (
    SELECT text_id, actual FROM audited JOIN _texts USING (text_id)
    QUALIFY sum(seen) OVER (ORDER BY draw) <= 20_000_000
)
SELECT
    0 AS item,
    list(left(text, seen) ORDER BY text_id) AS texts, list(actual ORDER BY text_id) AS classes
FROM sample JOIN _texts USING (text_id)
HAVING count(*) > 0
