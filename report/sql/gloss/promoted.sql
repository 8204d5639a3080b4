SELECT unit AS id, token, logit AS value
FROM promoted_tokens
WHERE layer = $1 AND unit BETWEEN $2 AND $3 AND logit <> 0
QUALIFY row_number() OVER (PARTITION BY id, logit > 0 ORDER BY rank) <= 10
ORDER BY id, rank
