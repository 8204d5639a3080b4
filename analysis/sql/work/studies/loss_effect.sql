-- Each concept of the last layer, with a sample of the texts that contain it. Shortest first.
SELECT
    row_number() OVER (ORDER BY position, concept_id) - 1 AS item,
    concept_id, text_id, text, seen, concept, kind, target, class
FROM (
    SELECT concept_id, text_id, class
    FROM occurrences
    SEMI JOIN _last_layer_concepts USING (concept_id)
    JOIN _predictions USING (text_id)
    JOIN _draws USING (text_id)
    WHERE loss IS NOT NULL
    QUALIFY row_number() OVER (PARTITION BY concept_id ORDER BY draw) <= $sample
)
JOIN _texts USING (text_id) JOIN concepts USING (concept_id)
