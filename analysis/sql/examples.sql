-- What the top texts leave out: each unit's K bottom texts, texts at its quantiles, and how far
-- it follows the texts' length.

CREATE OR REPLACE TEMPORARY TABLE lows AS
SELECT
    layer, unit,
    stddev_pop(activation) AS deviation,
    corr(activation, length) AS correlation,
    min(activation, $top_k)[-1] AS threshold
FROM activations JOIN texts USING (text_id)
GROUP BY layer, unit;

INSERT INTO _spreads
SELECT layer, unit, deviation, CASE WHEN NOT dead AND isfinite(correlation) THEN correlation END
FROM lows JOIN _ranges USING (layer, unit);

-- Many texts can tie at a unit's lowest. The lower text_id comes first.
INSERT INTO bottom_texts
WITH worst AS (
    SELECT
        layer, unit, min({activation: activation, text_id: text_id}, $top_k) AS bottom
    FROM activations JOIN lows USING (layer, unit)
    WHERE activation <= threshold
    GROUP BY layer, unit
), ranked AS (
    SELECT layer, unit, generate_subscripts(bottom, 1) AS rank, unnest(bottom) AS entry FROM worst
)
SELECT layer, unit, rank, entry.text_id, entry.activation
FROM ranked JOIN layers USING (layer)
ORDER BY depth, unit, rank;

-- Quantiles are those of the random sample, which spares sorting every activation.
INSERT INTO quantile_texts
WITH ranked AS (
    SELECT
        layer, unit, text_id, activation,
        row_number() OVER (PARTITION BY layer, unit ORDER BY activation, text_id) AS place,
        count(*) OVER (PARTITION BY layer, unit) AS texts
    FROM activations JOIN _draws USING (text_id)
    WHERE draw < 1000 AND activation IS NOT NULL
)
SELECT layer, unit, percent / 100, text_id, activation
FROM ranked
JOIN layers USING (layer)
JOIN unnest([10, 25, 50, 75, 90, 99]) AS wanted(percent) ON place = (percent * texts + 99) // 100
ORDER BY depth, unit, percent;

DROP TABLE lows;
