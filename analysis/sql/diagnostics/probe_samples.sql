-- What the probes learn and are tested on. `state` is the row among a layer's sorted states.
-- `type` is what the control task gives a label to: the word, else the aligned word, else the text.
CREATE OR REPLACE TEMPORARY TABLE samples AS
WITH stored AS (
    SELECT item_id, position, row_number() OVER (ORDER BY item_id, position) - 1 AS state
    FROM _states SEMI JOIN (FROM _state_layers WHERE depth = 0) USING (diagnosis, layer)
    WHERE diagnosis = $diagnosis AND NOT untrained
)
SELECT
    target, item_id, position, nullif(position, -1) - anchor AS step, state, class, value,
    subset, split = 'train' AS trains,
    CASE
        WHEN NOT list_contains($per_text, target) THEN words[position + 1]
        WHEN $aligned THEN words[anchor + 1]
        ELSE text
    END AS type
FROM _probe_targets
JOIN _sequences USING (diagnosis, item_id)
JOIN stored USING (item_id, position)
WHERE diagnosis = $diagnosis;
