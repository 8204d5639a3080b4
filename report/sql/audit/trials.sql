-- For each cue, one removal and one insertion: if possible, a short text that only the cue flipped.
WITH outcomes AS (
    SELECT
        cue_id, text_id, inserting, start, string,
        list_position(edited, list_max(edited)) - 1 AS after,
        list_position(control, list_max(control)) - 1 AS controlled
    FROM _trials WHERE list_max(edited) IS NOT NULL
)
SELECT
    cue_id, text_id, inserting, start, string, strings, regexes, left(text, seen) AS text,
    earlier.name AS before, later.name AS after
FROM outcomes
JOIN _effects USING (cue_id) JOIN _cues USING (cue_id)
JOIN _predictions USING (text_id) JOIN _texts USING (text_id)
JOIN _classes AS earlier ON earlier.class = predicted
JOIN _classes AS later ON later.class = outcomes.after
QUALIFY row_number() OVER (
    PARTITION BY cue_id, inserting
    ORDER BY (outcomes.after = _effects.class) = inserting DESC, controlled = predicted DESC, length, text_id
) = 1
ORDER BY cue_id, inserting
