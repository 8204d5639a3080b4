-- How many concepts or terms are kept, gained and lost. Reads `changes`, numbered in order.

SELECT
    run, other_run, $what AS what, layer,
    count(*) FILTER (change = 'kept') AS kept,
    count(*) FILTER (change = 'gained') AS gained,
    count(*) FILTER (change = 'lost') AS lost
FROM changes
GROUP BY ALL
ORDER BY min(number)
