SELECT ablation_id AS item, ablation_id, "columns"
FROM _screened_groups
WHERE diagnosis = $diagnosis AND round = $round
