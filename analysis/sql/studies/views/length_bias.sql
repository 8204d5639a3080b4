-- How far each score favours long candidates: the lengths of each unit's M best, and Pearson's r
-- between a candidate's score and its characters, averaged over the units.

CREATE VIEW length_bias AS
WITH scored AS (
    SELECT score, layer, unit, value, concept, kind
    FROM (SELECT 'doa' AS score, * FROM _doa UNION ALL FROM scores) JOIN concepts USING (concept_id)
    WHERE value IS NOT NULL
), by_unit AS (
    SELECT
        score, _pearson(value, length(concept)) AS r,
        min({worse: -value, length: length(concept), concept: concept, kind: kind}, m) AS best
    FROM scored, (SELECT value::INTEGER AS m FROM run WHERE key = 'top_m')
    GROUP BY score, layer, unit
), lengths AS (
    SELECT
        score,
        avg(chosen.length) AS characters,
        avg(_words(chosen.concept, chosen.kind)) AS words,
        avg((chosen.kind = 'phrase')::INTEGER) AS phrase_share
    FROM (SELECT score, unnest(best) AS chosen FROM by_unit)
    GROUP BY score
)
FROM lengths JOIN (SELECT score, avg(r) AS r FROM by_unit GROUP BY score) USING (score)
ORDER BY score <> 'doa', score;
