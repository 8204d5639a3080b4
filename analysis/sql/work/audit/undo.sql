-- For each cue, up to 50 insertions that flipped a prediction where filler did not, and up to 50
-- texts of its class that lack it.
WITH flipped AS (
    SELECT cue_id, text_id, start, string
    FROM _trials JOIN chosen USING (cue_id) JOIN _draws USING (text_id)
    WHERE inserting AND gives(edited, class) AND NOT gives(control, class)
    QUALIFY row_number() OVER (PARTITION BY cue_id ORDER BY draw) <= 50
)
SELECT
    row_number() OVER (ORDER BY position, cue_id) - 1 AS item,
    cue_id, text_id, string IS NOT NULL AS inserting, start, string, depth, units, text
FROM (FROM flipped UNION ALL BY NAME FROM bystanders(chosen, false, 50))
JOIN _carriers USING (cue_id) JOIN editable USING (text_id)
