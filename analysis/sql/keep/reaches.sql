-- With --keep, each concept is followed down the random order of the texts until it has been found
-- in 200 more than a unit's top texts, which the evidence leaves out. So its texts are a uniform
-- sample of all that contain it, and a rare concept has them all.

INSERT INTO _reaches
WITH ends AS (
    SELECT concept_id, min(draw, $top_k + 201)[$top_k + 201] AS one_too_many
    FROM occurrences JOIN _draws USING (text_id)
    GROUP BY concept_id
)
SELECT
    depth, unit, concept_id,
    greatest($keep, min(coalesce(one_too_many, (SELECT count(*) FROM texts))))
FROM alignments JOIN layers USING (layer) LEFT JOIN ends USING (concept_id)
GROUP BY GROUPING SETS ((depth, unit, concept_id), (depth, unit));
