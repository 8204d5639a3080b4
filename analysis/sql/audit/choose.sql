-- The `top` mined strings that moved their class's probability most go on, weighed as in
-- effects.sql. So does each of the user's concepts, with the class that inserting it raised most.

INSERT INTO _chosen
WITH moves AS (
    SELECT
        cue_id, _classes.class, inserting,
        avg(exp(edited[_classes.class + 1]) - exp(log_probabilities[_classes.class + 1])) AS move
    FROM _screened JOIN cues USING (cue_id) JOIN _predictions USING (text_id)
    JOIN _classes ON coalesce(_classes.class = cues.class, true)
    GROUP BY ALL
), totals AS (
    SELECT cue_id, class, sum(if(inserting, move, -move) * coalesce(texts, 1)) AS total
    FROM moves LEFT JOIN eligible(cues) USING (cue_id, inserting)
    GROUP BY cue_id, class
    QUALIFY row_number() OVER (PARTITION BY cue_id ORDER BY total DESC, class) = 1
)
SELECT cue_id, class FROM totals
QUALIFY cue_id < 0 OR row_number() OVER (ORDER BY total DESC, cue_id) <= getvariable('top');
