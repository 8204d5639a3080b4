-- A unit's aligned concepts are its M candidates with the highest degree of alignment.
-- Ties go to the shorter, then to the alphabetically first.

INSERT INTO alignments
WITH distinct_candidates AS (
    -- Candidates with one replicated text ("win", "win win") count once, as the shortest.
    SELECT layer, unit, concept_id, concept, kind, doa
    FROM doa JOIN _concepts USING (concept_id)
    WHERE doa IS NOT NULL
    QUALIFY row_number() OVER (
        PARTITION BY layer, unit, replica_id ORDER BY length(concept), concept
    ) = 1
)
SELECT
    layer, unit,
    row_number() OVER (
        PARTITION BY layer, unit ORDER BY doa DESC, length(concept), concept
    ) AS rank,
    concept_id, concept, kind, doa
FROM distinct_candidates JOIN layers USING (layer)
QUALIFY rank <= getvariable('top_m')
ORDER BY depth, unit, rank;
