-- Each layer's units by verdict, and how many `validate` found supported.
WITH checked AS (
    SELECT layer, verdict, 'twin' AS run FROM twin
    UNION ALL SELECT layer, verdict, 'second' FROM second_evidence
), supported AS (
    SELECT layer, run, count(*) FILTER (verdict = 'supported') AS n
    FROM checked GROUP BY ALL
)
SELECT
    layer, units,
    count(*) FILTER (verdict = 'supported') AS supported,
    count(*) FILTER (verdict = 'weak') AS weak,
    count(*) FILTER (verdict = 'unsupported') AS unsupported,
    count(*) FILTER (verdict = 'too rare to test') AS too_rare,
    count(*) FILTER (verdict = 'too common to test') AS too_common,
    count(*) FILTER (verdict = 'dead') AS dead,
    (SELECT n FROM supported WHERE layer = layers.layer AND run = 'twin') AS twin,
    (SELECT n FROM supported WHERE layer = layers.layer AND run = 'second') AS second
FROM layers LEFT JOIN evidence USING (layer)
GROUP BY layer, depth, units ORDER BY depth
