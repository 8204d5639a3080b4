-- A unit's aligned concepts are its M candidates with the highest degree of alignment.
-- Ties go to the shorter, then to the alphabetically first.
-- `_grounded` has rows only with --score grounded, and then its score comes before DoA.

INSERT INTO alignments
SELECT
    layer, unit,
    row_number() OVER (
        PARTITION BY layer, unit
        ORDER BY _grounded.value DESC NULLS LAST, doa DESC, length(concept), concept
    ) AS rank,
    concept_id, concept, kind, doa
FROM _distinct_doa JOIN layers USING (layer) LEFT JOIN _grounded USING (layer, unit, concept_id)
QUALIFY rank <= $top_m
ORDER BY depth, unit, rank;
