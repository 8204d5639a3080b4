-- A live unit's texts, with up to $4 top ones.
-- `place` is a rank from the top or the bottom, or a percentile.
WITH shown AS (
    SELECT layer, unit, 'top' AS part, rank AS place, text_id, activation
    FROM top_texts WHERE rank <= $4
    UNION ALL
    SELECT layer, unit, 'quantile', round(100 * quantile)::INTEGER, text_id, activation
    FROM quantile_texts
    UNION ALL
    SELECT layer, unit, 'bottom', rank, text_id, activation FROM bottom_texts WHERE rank <= 3
)
SELECT unit AS id, depth, unit, part, place, text_id, activation, verdict, auc_low
FROM shown
JOIN layers USING (layer)
JOIN _ranges USING (layer, unit)
LEFT JOIN evidence USING (layer, unit)
WHERE layer = $1 AND unit BETWEEN $2 AND $3 AND NOT dead
ORDER BY id, part DESC, CASE part WHEN 'top' THEN place ELSE -place END
