-- What is to be tested, numbered as the rows and columns of matrices. The judged_ views are the
-- arguments of `judge`, in analysis/evidence/.

CREATE OR REPLACE TEMPORARY TABLE unit_rows AS
SELECT
    row_number() OVER (ORDER BY depth, unit) - 1 AS row, layer, depth, unit,
    min_activation AS lowest, max_activation - min_activation AS range
FROM judged_ranges JOIN layers USING (layer);

-- The texts whose activations are stored come first.
CREATE OR REPLACE TEMPORARY TABLE text_columns AS
SELECT (row_number() OVER (ORDER BY NOT kept, stratum, position) - 1)::INTEGER AS col, *
FROM (SELECT text_id, position, kept, _stratum(length) AS stratum FROM judged_texts)
WHERE kept OR text_id IN (SELECT text_id FROM judged_beyond);

-- A label is one concept, or any of a unit's. Its texts come from `reach` times as much of the
-- corpus as those without it, which is 1 but for a rare label with --keep.
CREATE OR REPLACE TEMPORARY TABLE tests AS
WITH labels AS (
    SELECT layer, unit, NULL AS concept_id, dead FROM _ranges
    UNION ALL
    SELECT layer, unit, concept_id, false FROM judged_labels
)
SELECT
    row_number() OVER (ORDER BY row, labels.concept_id) - 1 AS test,
    row, depth, labels.*, coalesce(reach, 1) AS reach
FROM labels
JOIN unit_rows USING (layer, unit)
LEFT JOIN (SELECT depth AS d, unit AS u, concept_id, reach FROM judged_reaches) AS reaches
    ON (d, u) = (depth, unit) AND reaches.concept_id IS NOT DISTINCT FROM labels.concept_id;

CREATE OR REPLACE TEMPORARY TABLE test_concepts AS
SELECT test, row, concept_id FROM tests WHERE concept_id IS NOT NULL
UNION ALL
SELECT test, row, judged_labels.concept_id
FROM tests JOIN judged_labels USING (layer, unit) WHERE tests.concept_id IS NULL;

-- In order, so that a few concepts' texts can be read without the rest.
CREATE OR REPLACE TEMPORARY TABLE concept_columns AS
SELECT concept_id, col FROM judged_occurrences JOIN text_columns USING (text_id) WHERE kept
ORDER BY ALL;

CREATE OR REPLACE TEMPORARY TABLE beyond AS
SELECT test, row, col, activation
FROM judged_beyond JOIN tests USING (depth, unit) JOIN text_columns USING (text_id)
WHERE judged_beyond.concept_id IS NOT DISTINCT FROM tests.concept_id AND activation IS NOT NULL;
