-- With --keep: each text that is within a concept's reach but was not kept, with the units that
-- want it. Those that need the same layers are neighbours.
SELECT
    row_number() OVER (ORDER BY deepest, position) - 1 AS item,
    left(text, seen + 1000) AS text,
    wanted
FROM (
    SELECT
        text_id,
        max(depth) AS deepest,
        list({depth: depth, unit: unit, concept_id: concept_id, text_id: text_id}) AS wanted
    FROM occurrences
    JOIN _draws USING (text_id)
    JOIN (FROM _reaches WHERE draws > $keep) USING (concept_id)
    WHERE draw >= $keep AND draw < draws
    GROUP BY text_id
)
JOIN _texts USING (text_id)
