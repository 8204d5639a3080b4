-- How many of a layer's alignments are to a morpheme, a word, and a phrase of each length.

CREATE VIEW granularity AS
SELECT
    layer,
    count(*) FILTER (kind = 'morpheme') AS morphemes,
    count(*) FILTER (kind = 'word') AS words,
    count(*) FILTER (size = 2) AS phrases_of_2,
    count(*) FILTER (size = 3) AS phrases_of_3,
    count(*) FILTER (size = 4) AS phrases_of_4,
    count(*) FILTER (size = 5) AS phrases_of_5,
    count(*) FILTER (size > 5) AS longer_phrases
FROM layers
LEFT JOIN (SELECT layer, kind, _words(concept, kind) AS size FROM alignments) USING (layer)
WHERE _done('alignments')
GROUP BY layer, depth
ORDER BY depth;
