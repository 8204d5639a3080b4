-- Each unit's range over the corpus, and its K top texts. Ties go to the lower text_id.

CREATE OR REPLACE TEMPORARY TABLE extremes AS
WITH by_unit AS (  -- this needs no text ids, and so skips the joins of the view `activations`
    SELECT
        depth, unit,
        min(activation) AS lowest, max(activation) AS highest, avg(activation) AS mean,
        max(activation, $top_k)[-1] AS threshold
    FROM _activations
    GROUP BY depth, unit
)
SELECT layer, by_unit.* EXCLUDE (depth) FROM by_unit JOIN layers USING (depth);

INSERT INTO _ranges
SELECT
    layer, unit, lowest, highest, mean,
    coalesce(highest::DOUBLE - lowest <= 1e-5 * greatest(abs(lowest), abs(highest)), true) AS dead
FROM extremes JOIN layers USING (layer)
ORDER BY depth, unit;

-- The threshold leaves K texts and their ties, so the slower comparison of pairs sees few rows.
INSERT INTO top_texts
WITH best AS (
    SELECT
        layer, unit, max({activation: activation, earlier: -text_id}, $top_k) AS top
    FROM activations JOIN extremes USING (layer, unit)
    WHERE activation >= threshold
    GROUP BY layer, unit
), ranked AS (
    SELECT layer, unit, generate_subscripts(top, 1) AS rank, unnest(top) AS entry FROM best
)
SELECT layer, unit, rank, -entry.earlier, entry.activation
FROM ranked JOIN layers USING (layer)
ORDER BY depth, unit, rank;

DROP TABLE extremes;
