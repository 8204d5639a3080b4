-- Leaves for each unit what a single shard of all the texts so far would have given.

CREATE OR REPLACE TEMPORARY TABLE merged AS
WITH means AS (
    SELECT
        depth, unit,
        sum(known * mean) / nullif(sum(known), 0) AS overall,
        sum(known * mean_length) / nullif(sum(known), 0) AS overall_length
    FROM _sums GROUP BY ALL
)
SELECT
    depth, unit, min(top_k), sum(texts), sum(known), overall, overall_length,
    sum(squares + known * (mean - overall) ** 2),
    sum(length_squares + known * (mean_length - overall_length) ** 2),
    sum(products + known * (mean - overall) * (mean_length - overall_length))
FROM _sums JOIN means USING (depth, unit)
GROUP BY ALL;

DELETE FROM _sums;
INSERT INTO _sums FROM merged;

-- The threshold leaves K texts and their ties, so few rows are sorted.
CREATE OR REPLACE TEMPORARY TABLE merged AS
WITH thresholds AS (
    SELECT depth, unit, sign, max(sign * activation, $top_k)[-1] AS threshold
    FROM _extremes GROUP BY ALL
)
SELECT _extremes.*
FROM _extremes JOIN thresholds USING (depth, unit, sign)
WHERE sign * activation >= threshold
QUALIFY row_number() OVER (
    PARTITION BY depth, unit, sign ORDER BY sign * activation DESC, text_id
) <= $top_k;

DELETE FROM _extremes;
INSERT INTO _extremes FROM merged;

DROP TABLE merged;
