-- Each layer's glosses by verdict, and their mean r beside the token table's and the twin's.
SELECT
    layer, count(*) AS units,
    count(*) FILTER (verdict = 'strong') AS strong,
    count(*) FILTER (verdict = 'partial') AS partial,
    count(*) FILTER (verdict = 'poor') AS poor,
    count(*) FILTER (verdict = 'too rare to test') AS "too rare",
    count(*) FILTER (verdict = 'dead') AS dead,
    avg(r) FILTER (verdict IN ('strong', 'partial', 'poor')) AS "mean r",
    avg(table_r) FILTER (verdict IN ('strong', 'partial', 'poor')) AS "token table",
    (
        SELECT avg(twin.r) FROM twin_glosses AS twin
        WHERE twin.layer = glosses.layer AND twin.verdict IN ('strong', 'partial', 'poor')
    ) AS "untrained twin"
FROM glosses JOIN _gloss_layers USING (layer)
GROUP BY layer, depth ORDER BY depth
