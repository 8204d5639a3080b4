-- Many trials of the chosen cues, on texts that the screen did not see.
SELECT
    row_number() OVER (ORDER BY position, cue_id) - 1 AS item,
    cue_id, text_id, inserting, donor, text
FROM (
    FROM insertions(chosen, false, $texts)
    UNION ALL FROM removals(chosen, false, $texts)
)
JOIN editable USING (text_id)
