-- The texts of the sample, $1, that have one of a unit's concepts.
SELECT id, text_id
FROM occurrences JOIN alignments USING (concept_id) JOIN numbered USING (layer, unit)
WHERE text_id IN (SELECT unnest($1))
