-- Does the last layer give more units to the concepts that more texts contain?

CREATE VIEW frequency AS
SELECT concept, kind, units, count(text_id) AS texts
FROM _last_layer_concepts LEFT JOIN occurrences USING (concept_id)
WHERE _done('match')
GROUP BY rank, concept, kind, units
ORDER BY rank;

CREATE VIEW frequency_correlation AS
SELECT count(*) AS concepts, _pearson(units, texts) AS r FROM frequency HAVING _done('match');
