-- Each layer's share of units with a close match. Reads `matches`, whose rows are numbered in order.

SELECT
    run, other_run, layer, any_value(texts) AS texts, count(*) AS units, count(r) AS tested,
    count(*) FILTER (r >= $close) AS close, count(*) FILTER (r >= $close) / nullif(count(r), 0) AS share,
    median(r) AS median_r
FROM matches
GROUP BY run, other_run, layer
ORDER BY min(number)
