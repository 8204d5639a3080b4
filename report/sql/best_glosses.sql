-- $1 of the best glosses, each with another first term. The layers take turns.
WITH best AS (
    SELECT layer, depth, unit, gloss, glosses.r, r_low
    FROM glosses JOIN _gloss_layers USING (layer) JOIN gloss_terms USING (layer, unit)
    WHERE rank = 1 AND verdict IN ('strong', 'partial')
    QUALIFY row_number() OVER (PARTITION BY string ORDER BY r_low DESC, depth, unit) = 1
)
SELECT layer, unit, gloss, r
FROM best
ORDER BY row_number() OVER (PARTITION BY layer ORDER BY r_low DESC, unit), r_low DESC, depth
LIMIT $1
