-- Each listed cue, with a few texts to insert it in, and a few of its class that lack it.
WITH hosts AS (
    SELECT
        cue_id,
        list(struct_pack(cue_id, text_id, inserting, donor, text) ORDER BY text_id) AS trials
    FROM insertions(chosen, true, 12) JOIN editable USING (text_id) GROUP BY cue_id
), others AS (
    SELECT cue_id, list(text ORDER BY text_id) AS texts
    FROM bystanders(chosen, true, 12) JOIN editable USING (text_id) GROUP BY cue_id
)
SELECT
    row_number() OVER (ORDER BY cue_id) - 1 AS item,
    cue_id, trials, coalesce(others.texts, []) AS bystanders
FROM hosts SEMI JOIN _effects USING (cue_id) LEFT JOIN others USING (cue_id)
