-- Each unit's range over the corpus, and its K top texts. Ties go to the lower text_id.
-- The sweep has left their candidates in `_extremes`: see reductions/schema.sql.

INSERT INTO _ranges
WITH ends AS (
    SELECT depth, unit, min(activation) AS lowest, max(activation) AS highest
    FROM _extremes GROUP BY ALL
)
SELECT
    layer, unit, lowest, highest, CASE WHEN known > 0 THEN mean END,
    coalesce(highest::DOUBLE - lowest <= 1e-5 * greatest(abs(lowest), abs(highest)), true) AS dead
FROM _sums LEFT JOIN ends USING (depth, unit) JOIN layers USING (depth)
ORDER BY depth, unit;

INSERT INTO top_texts
SELECT
    layer, unit,
    row_number() OVER (PARTITION BY depth, unit ORDER BY activation DESC, text_id) AS rank,
    text_id, activation
FROM _extremes JOIN layers USING (depth)
WHERE sign = 1
QUALIFY rank <= $top_k
ORDER BY depth, unit, rank;
