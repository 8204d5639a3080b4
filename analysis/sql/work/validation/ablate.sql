-- Each live unit, and each layer's 30 largest groups of units that share a concept, with random
-- texts that contain their concepts and random texts that do not.
WITH aligned AS (
    FROM alignments JOIN layers USING (layer) WHERE list_contains($ablatable, layer)
), groups AS (
    SELECT depth, concept_id, list(unit ORDER BY unit) AS units
    FROM aligned GROUP BY depth, concept_id HAVING count(*) > 1
    QUALIFY row_number() OVER (PARTITION BY depth ORDER BY count(*) DESC, concept_id) <= 30
), subjects AS (
    SELECT *, row_number() OVER (ORDER BY depth, unit, concept_id) AS subject
    FROM (
        SELECT depth, unit, NULL AS concept_id, [unit] AS units, list(concept_id) AS concepts
        FROM aligned GROUP BY depth, unit
        UNION ALL
        SELECT depth, NULL, concept_id, units, [concept_id] FROM groups
    )
), containing AS (
    SELECT DISTINCT subject, text_id
    FROM (SELECT subject, unnest(concepts) AS concept_id FROM subjects)
    JOIN occurrences USING (concept_id)
), lacking AS (
    SELECT subject, text_id
    FROM subjects CROSS JOIN (FROM _draws WHERE draw // 10 < $texts)
    ANTI JOIN containing USING (subject, text_id)
), trials AS (
    SELECT subject, contains, unnest(min_by(text_id, draw, least($texts, 999_999)::INT)) AS text_id
    FROM (SELECT *, true AS contains FROM containing UNION ALL SELECT *, false FROM lacking)
    JOIN _draws USING (text_id)
    GROUP BY subject, contains
)
SELECT
    row_number() OVER (ORDER BY position, subject) - 1 AS item,
    subject, depth, unit, concept_id, units, contains, text_id, text, target, class
FROM trials JOIN subjects USING (subject)
JOIN _texts USING (text_id) JOIN _predictions USING (text_id)
