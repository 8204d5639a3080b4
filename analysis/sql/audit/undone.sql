-- Of the flips that inserting a cue caused, if 5 or more, the share that ablating its carriers
-- undoes. The side effect is the share of the class's other predictions that go with them.

INSERT INTO _undone
WITH outcomes AS (
    SELECT
        cue_id, inserting,
        (NOT gives(ablated, class))::INTEGER AS lost,
        (NOT gives(control, class))::INTEGER AS lost_by_control
    FROM _undoings JOIN chosen USING (cue_id) WHERE list_max(ablated) IS NOT NULL
), shares AS (
    SELECT
        cue_id, count(*) FILTER (inserting) AS n,
        if(n >= 5, avg(lost) FILTER (inserting), NULL) AS undone,
        if(n >= 5, avg(lost_by_control) FILTER (inserting), NULL) AS by_control,
        avg(lost) FILTER (NOT inserting) AS side_effect
    FROM outcomes GROUP BY cue_id
)
SELECT cue_id, undone, _wilson(undone, n, -1.96), _wilson(undone, n, 1.96), by_control, side_effect
FROM shares;
