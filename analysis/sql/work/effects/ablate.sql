-- Each chosen unit with the texts of its highest peaks. Like lengths share a shard.
WITH chosen AS (
    SELECT layer, unit, threshold, mean FROM _glosses
    WHERE NOT dead AND list_contains($ablatable::VARCHAR[], layer)
        AND ($units::VARCHAR IS NULL OR list_contains(split($units, ','), layer || ':' || unit))
    QUALIFY $units::VARCHAR IS NOT NULL
        OR row_number() OVER (ORDER BY md5(layer || ':' || unit)) <= $sample_units::HUGEINT
), trials AS (
    SELECT layer, unit, text_id FROM _gloss_examples SEMI JOIN chosen USING (layer, unit)
    WHERE level = 1 GROUP BY ALL HAVING min(rank) <= $texts::HUGEINT
), tokens AS (
    SELECT
        layer, unit, list(token_id ORDER BY rank) FILTER (logit > 0) AS promoted,
        list(token_id ORDER BY rank) FILTER (logit < 0) AS suppressed
    FROM _promoted_tokens SEMI JOIN chosen USING (layer, unit) GROUP BY ALL
)
SELECT
    row_number() OVER (ORDER BY depth, position, unit) - 1 AS item,
    layer, unit, threshold, mean, promoted, suppressed, text_id, text
FROM trials JOIN chosen USING (layer, unit) JOIN _gloss_layers USING (layer)
JOIN _texts USING (text_id) LEFT JOIN tokens USING (layer, unit)
