-- A few trials of every cue. The user's have no class yet, and are put into texts of all classes.
SELECT
    row_number() OVER (ORDER BY position, cue_id) - 1 AS item,
    cue_id, text_id, inserting, donor, text
FROM (FROM insertions(cues, true, 32) UNION ALL FROM removals(cues, true, 16))
JOIN editable USING (text_id)
