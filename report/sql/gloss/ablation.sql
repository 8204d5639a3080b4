SELECT unit AS id, * EXCLUDE (layer, unit)
FROM token_ablation
WHERE layer = $1 AND unit BETWEEN $2 AND $3
ORDER BY id, fires DESC
