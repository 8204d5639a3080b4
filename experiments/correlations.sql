-- The paper's two correlations, counted in other ways. Its authors published no code for them.

WITH seen AS (
    SELECT if(lowercase, lower(left(text, seen)), left(text, seen)) AS text
    FROM _texts, (SELECT value::BOOLEAN AS lowercase FROM run WHERE key = 'lowercase')
), substrings AS (
    SELECT concept, count(text) AS texts
    FROM (SELECT DISTINCT concept FROM frequency) LEFT JOIN seen ON contains(text, concept)
    GROUP BY concept
), points AS (
    SELECT concept, kind, units, frequency.texts, del
    FROM frequency LEFT JOIN loss_effect USING (concept, kind, units)
), merged AS (
    -- A morpheme is wherever the word of its spelling is, so it stands for both.
    SELECT concept, min(kind) AS kind, sum(units) AS units, max(texts) AS texts,
        arg_min(del, kind) AS del
    FROM points GROUP BY concept
), variants AS (
    SELECT 1 AS place, 'as defined' AS variant, units, texts, del FROM points
    UNION ALL
    SELECT 2, 'substring counts', units, substrings.texts, NULL
    FROM points JOIN substrings USING (concept)
    UNION ALL
    SELECT 3, 'the 30 with most units', units, texts, del
    FROM points QUALIFY row_number() OVER (ORDER BY units DESC, concept, kind) <= 30
    UNION ALL
    SELECT 4, 'one spelling merged', units, texts, del FROM merged
    UNION ALL
    SELECT 5, 'substrings, merged, the 30 with most units', units, substrings.texts, NULL
    FROM merged JOIN substrings USING (concept)
    QUALIFY row_number() OVER (ORDER BY units DESC, concept) <= 30
    UNION ALL
    SELECT 6, 'without the 5 with most units', units, texts, del
    FROM points QUALIFY row_number() OVER (ORDER BY units DESC, concept, kind) > 5
    UNION ALL
    SELECT 7, 'without the 5 in most texts', units, texts, del
    FROM points QUALIFY row_number() OVER (ORDER BY texts DESC, concept, kind) > 5
)
SELECT
    variant, count(*) AS concepts,
    _pearson(units, texts) AS frequency_r, _pearson(units, del) AS loss_r
FROM variants GROUP BY place, variant ORDER BY place
