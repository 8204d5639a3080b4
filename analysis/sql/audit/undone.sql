-- Of the flips that inserting a cue caused, the share that ablating its carriers undoes. The side
-- effect is the share of the class's other predictions that are lost with them.

INSERT INTO _undone
WITH shares AS (
    SELECT
        cue_id, count(*) FILTER (inserting) AS n,
        avg((NOT gives(ablated, class))::INTEGER) FILTER (inserting) AS undone,
        avg((NOT gives(control, class))::INTEGER) FILTER (inserting) AS by_control,
        avg((NOT gives(ablated, class))::INTEGER) FILTER (NOT inserting) AS side_effect
    FROM _undoings JOIN chosen USING (cue_id) WHERE list_max(ablated) IS NOT NULL
    GROUP BY cue_id
)
SELECT cue_id, undone, _wilson(undone, n, -1.96), _wilson(undone, n, 1.96), by_control, side_effect
FROM shares;
