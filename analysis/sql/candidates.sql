-- A live unit's candidates are those of its top texts. A string is one candidate of a unit:
-- a word if any of those texts has it as a word, else a phrase, else a morpheme.

CREATE OR REPLACE TEMPORARY TABLE found AS
SELECT
    layer, unit, concept, any_value(replica) AS replica,
    min_by(kind, list_position(['word', 'phrase', 'morpheme'], kind)) AS kind
FROM top_texts JOIN _ranges USING (layer, unit) JOIN _text_candidates USING (text_id)
WHERE NOT dead
GROUP BY layer, unit, concept;

INSERT INTO _concepts
SELECT
    row_number() OVER (ORDER BY concept, kind) - 1 AS concept_id,
    concept, kind,
    dense_rank() OVER (ORDER BY replica) - 1 AS replica_id
FROM (SELECT DISTINCT concept, kind, replica FROM found)
ORDER BY concept_id;

INSERT INTO _candidates
SELECT layer, unit, concept_id
FROM found JOIN _concepts USING (concept, kind) JOIN layers USING (layer)
ORDER BY depth, unit, concept_id;

DROP TABLE found;
