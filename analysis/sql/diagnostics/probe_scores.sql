-- Held-out scores: accuracy for classes, and Pearson's r for numbers. Here '' is all subsets.
INSERT INTO probe_scores BY NAME
WITH answers AS (
    SELECT
        target, layer, probe, item_id, class, value, predicted_value,
        (class = predicted_class)::INTEGER AS correct,
        unnest(list_distinct(['', subset])) AS part
    FROM probe_predictions JOIN sequences USING (diagnosis, item_id)
    WHERE diagnosis = $diagnosis
), scored AS (
    SELECT
        target, layer, part, probe, count(DISTINCT item_id) AS texts, count(*) AS samples,
        avg(correct) AS accuracy,
        CASE WHEN min(value) < max(value) THEN
            if(min(predicted_value) < max(predicted_value), corr(value, predicted_value), 0)
        END AS r,
        coalesce(accuracy, r) AS score,
        avg((value - predicted_value) ** 2) AS mse,
        1 - mse / nullif(var_pop(value), 0) AS r2
    FROM answers GROUP BY target, layer, part, probe
), commonest AS (  -- the best that one answer for all could do
    SELECT target, layer, part, max(n) / sum(n) AS share
    FROM (SELECT target, layer, part, class, count(*) AS n FROM answers WHERE probe = 'trained'
          GROUP BY ALL)
    GROUP BY ALL
), spread AS (  -- the words of one text err together, so the variance is taken over texts
    SELECT target, layer, part, sum((hits - accuracy * n) ** 2) / sum(n) ** 2 AS variance
    FROM (SELECT target, layer, part, probe, item_id, sum(correct) AS hits, count(*) AS n
          FROM answers WHERE probe = 'trained' GROUP BY ALL)
    JOIN scored USING (target, layer, part, probe)
    GROUP BY ALL
), baselines AS (
    SELECT
        target, layer, part,
        max(score) FILTER (probe = 'untrained') AS untrained,
        max(score) FILTER (probe = 'control') AS control
    FROM scored GROUP BY ALL
), margins AS (  -- 95%: Wilson's interval at the effective number of samples, and Fisher's
    SELECT
        *,
        least(coalesce(accuracy * (1 - accuracy) / nullif(variance, 0), texts), samples) AS n,
        CASE WHEN texts > 3 THEN tanh(1.96 / sqrt(texts - 3)) END AS turn
    FROM scored JOIN spread USING (target, layer, part) WHERE probe = 'trained'
)
SELECT
    $diagnosis AS diagnosis, target, layer, nullif(part, '') AS subset,
    if(accuracy IS NULL, 'r', 'accuracy') AS measure, score,
    coalesce(_wilson(accuracy, n, -1.96), (r - turn) / (1 - r * turn)) AS low,
    coalesce(_wilson(accuracy, n, 1.96), (r + turn) / (1 + r * turn)) AS high,
    if(accuracy IS NULL, 0, share) AS majority, untrained, control, r2, mse, texts, samples
FROM margins
JOIN commonest USING (target, layer, part)
JOIN baselines USING (target, layer, part)
JOIN (FROM _state_layers WHERE diagnosis = $diagnosis) USING (layer)
ORDER BY target, depth, part;

DELETE FROM _states WHERE diagnosis = $diagnosis AND untrained;
