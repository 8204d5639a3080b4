SELECT unit AS id, token, sites, mean_activation AS value
FROM top_tokens
WHERE layer = $1 AND unit BETWEEN $2 AND $3 AND rank <= 10
ORDER BY id, rank
