-- Each unit's activations on a uniform sample of the texts that contain one of its concepts. The
-- rate is chosen to give about $1 texts of its commonest concept, or all if there are fewer.
WITH counts AS (
    SELECT concept_id, count(*) AS texts FROM occurrences GROUP BY concept_id
), lots AS (
    SELECT concept_id, text_id, hash(text_id) / 2 ** 64 AS lot
    FROM occurrences JOIN counts USING (concept_id) WHERE lot < $1 / texts
), chances AS (
    SELECT layer, unit, concept_id, $1 / max(texts) OVER (PARTITION BY layer, unit) AS chance
    FROM alignments JOIN counts USING (concept_id)
), drawn AS (
    SELECT layer, unit, text_id FROM chances JOIN lots USING (concept_id) WHERE lot < chance
)
SELECT id, activation
FROM activations SEMI JOIN drawn USING (layer, unit, text_id) JOIN numbered USING (layer, unit)
WHERE activation IS NOT NULL
