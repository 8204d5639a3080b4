-- A unit's aligned concepts are its M candidates with the highest degree of alignment.
-- Ties go to the shorter, then to the alphabetically first.
-- `_grounded` has rows only with --score grounded, and then its score comes before DoA.

INSERT INTO alignments
WITH distinct_candidates AS (
    -- Candidates with one replicated text ("win", "win win") count once, as the shortest.
    SELECT layer, unit, concept_id, concept, kind, doa, value AS grounded
    FROM doa JOIN _concepts USING (concept_id) LEFT JOIN _grounded USING (layer, unit, concept_id)
    WHERE doa IS NOT NULL
    QUALIFY row_number() OVER (
        PARTITION BY layer, unit, replica_id ORDER BY length(concept), concept
    ) = 1
)
SELECT
    layer, unit,
    row_number() OVER (
        PARTITION BY layer, unit ORDER BY grounded DESC NULLS LAST, doa DESC, length(concept), concept
    ) AS rank,
    concept_id, concept, kind, doa
FROM distinct_candidates JOIN layers USING (layer)
QUALIFY rank <= getvariable('top_m')
ORDER BY depth, unit, rank;
