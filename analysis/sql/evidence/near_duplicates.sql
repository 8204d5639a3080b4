-- `left_out`: for each unit, the judged texts that are its top texts or near-duplicates of them.
-- Two texts are near-duplicates if they share half of all the pairs of neighbouring words that
-- either has (a Jaccard index of 0.5).

CREATE OR REPLACE TEMPORARY MACRO words(text) AS
regexp_extract_all(lower(text), '[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\pL\pM\pN]+');

CREATE OR REPLACE TEMPORARY MACRO word_pairs(text, words) AS CASE
    WHEN len(words) < 2 THEN [hash(text)]
    ELSE list_distinct(list_transform(list_zip(words, words[2:], true), lambda pair: hash(pair)))
END;

CREATE OR REPLACE TEMPORARY TABLE left_out AS
WITH judged AS MATERIALIZED (
    SELECT text_id, word_pairs(text, words) AS pairs
    FROM (SELECT *, words(text) AS words FROM judged_texts)
), top AS MATERIALIZED (
    SELECT text_id AS top_id, word_pairs(text, words) AS top_pairs
    FROM (
        SELECT text_id, left(text, seen) AS text, words(left(text, seen)) AS words
        FROM _texts SEMI JOIN top_texts USING (text_id)
    )
), top_has AS (
    SELECT top_id, unnest(top_pairs) AS pair, len(top_pairs) // 2 AS half FROM top
), judged_has AS MATERIALIZED (
    FROM (SELECT text_id, unnest(pairs) AS pair FROM judged) SEMI JOIN top_has USING (pair)
), rarest AS (
    -- A near-duplicate lacks at most half of a top text's pairs, so it has one of any more than
    -- half. Looking up the rarest leaves few texts to compare.
    SELECT top_id, pair
    FROM top_has
    LEFT JOIN (SELECT pair, count(*) AS texts FROM judged_has GROUP BY pair) USING (pair)
    QUALIFY row_number() OVER (PARTITION BY top_id ORDER BY texts NULLS FIRST, pair) <= half + 1
), near AS (
    SELECT top_id, text_id
    FROM (SELECT DISTINCT top_id, text_id FROM rarest JOIN judged_has USING (pair))
    JOIN top USING (top_id) JOIN judged USING (text_id)
    WHERE 3 * len(list_intersect(top_pairs, pairs)) >= len(top_pairs) + len(pairs)
)
SELECT DISTINCT layer, unit, near.text_id FROM top_texts JOIN near ON top_id = top_texts.text_id;
