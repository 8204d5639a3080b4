SELECT ablation_id AS item, ablation_id, "columns"
FROM _ablations
WHERE diagnosis = $diagnosis
