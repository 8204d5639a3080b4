-- The aligned concepts. $1: whether all their occurrences have been found.
SELECT concept, kind, CASE WHEN $1 THEN count(text_id) END AS texts
FROM concepts SEMI JOIN alignments USING (concept_id) LEFT JOIN occurrences USING (concept_id)
GROUP BY concept_id, concept, kind
ORDER BY concept_id
