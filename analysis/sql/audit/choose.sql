-- The `top` mined strings that moved their class's probability most go on, weighed as in
-- effects.sql. So does each of the user's concepts, with the class that the corpus ties it to, by
-- the test of mining (jobs/audit/ngrams.py); or else with the class that inserting it raised most.

INSERT INTO _chosen
WITH moves AS (
    SELECT
        cue_id, _classes.class, inserting,
        avg(exp(edited[_classes.class + 1]) - exp(log_probabilities[_classes.class + 1])) AS move
    FROM _screened JOIN cues USING (cue_id) JOIN _predictions USING (text_id)
    JOIN _classes ON coalesce(_classes.class = cues.class, true)
    GROUP BY ALL
), ties AS (
    SELECT cue_id, arg_max(class, (tie, class)) AS tied
    FROM (
        SELECT
            cue_id, actual AS class, count(*) AS hits, sum(hits) OVER (PARTITION BY cue_id) AS n,
            hits * ln(hits / n / base) + (n - hits) * ln(greatest(n - hits, 1) / n / (1 - base))
                AS tie,
            hits > n * base AS above
        FROM _cue_occurrences JOIN audited USING (text_id)
        JOIN (SELECT actual, count(*) / sum(count(*)) OVER () AS base FROM audited GROUP BY actual)
            USING (actual)
        WHERE cue_id < 0 AND base < 1 GROUP BY cue_id, actual, base
    )
    WHERE above AND hits >= 5 AND tie >= ln(1000) GROUP BY cue_id
), totals AS (
    SELECT cue_id, class, sum(if(inserting, move, -move) * coalesce(texts, 1)) AS total
    FROM moves LEFT JOIN eligible(cues) USING (cue_id, inserting)
    LEFT JOIN ties USING (cue_id) WHERE coalesce(class = tied, true)
    GROUP BY cue_id, class
    QUALIFY row_number() OVER (PARTITION BY cue_id ORDER BY total DESC, class) = 1
)
SELECT cue_id, class FROM totals
QUALIFY cue_id < 0 OR row_number() OVER (ORDER BY total DESC, cue_id) <= $top;
