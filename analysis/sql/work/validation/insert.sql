-- Each aligned concept, put between the middle words of the first random texts that lack it.
WITH hosts AS (
    SELECT concept_id, concept, text_id, string_split(text, ' ') AS words, seen_words
    FROM (FROM concepts SEMI JOIN alignments USING (concept_id))
    CROSS JOIN (
        SELECT text_id, text, draw, len(string_split(left(text, seen), ' ')) AS seen_words
        FROM _texts JOIN _kept USING (text_id) WHERE draw // 10 < $texts
    )
    ANTI JOIN occurrences USING (concept_id, text_id)
    QUALIFY row_number() OVER (PARTITION BY concept_id ORDER BY draw) <= $texts
), changed AS (
    SELECT
        array_to_string(words[:seen_words // 2] || [concept] || words[seen_words // 2 + 1:], ' ')
            AS text,
        max(depth) AS deepest,
        list({depth: depth, unit: unit, concept_id: concept_id, text_id: text_id}) AS wanted
    FROM hosts
    JOIN (SELECT depth, unit, concept_id FROM alignments JOIN layers USING (layer))
        USING (concept_id)
    GROUP BY ALL
)
SELECT row_number() OVER (ORDER BY deepest, length(text), text) - 1 AS item, text, wanted
FROM changed
