-- What the top texts leave out: each unit's K bottom texts, texts at its quantiles, and how far
-- it follows the texts' length.

INSERT INTO _spreads
SELECT
    layer, unit, sqrt(squares / nullif(known, 0)),
    CASE WHEN NOT dead THEN products / nullif(sqrt(squares * length_squares), 0) END
FROM _sums JOIN layers USING (depth) JOIN _ranges USING (layer, unit);

-- Many texts can tie at a unit's lowest. The lower text_id comes first.
INSERT INTO bottom_texts
SELECT
    layer, unit,
    row_number() OVER (PARTITION BY depth, unit ORDER BY activation, text_id) AS rank,
    text_id, activation
FROM _extremes JOIN layers USING (depth)
WHERE sign = -1
QUALIFY rank <= $top_k
ORDER BY depth, unit, rank;

-- Quantiles are those of the random sample, which spares sorting every activation.
INSERT INTO quantile_texts
WITH found AS (
    SELECT
        depth, unit,
        quantile_disc({activation: activation, text_id: text_id}, [0.1, 0.25, 0.5, 0.75, 0.9, 0.99])
            AS entries
    FROM _activations JOIN _kept ON position = cell - 512 * unit
    WHERE draw < 1000 AND activation IS NOT NULL
    GROUP BY ALL
), listed AS (
    SELECT depth, unit, unnest([10, 25, 50, 75, 90, 99]) AS percent, unnest(entries) AS entry
    FROM found
)
SELECT layer, unit, percent / 100, entry.text_id, entry.activation
FROM listed JOIN layers USING (depth)
ORDER BY depth, unit, percent;
