SELECT unit AS id, string, weight, r
FROM gloss_terms
WHERE layer = $1 AND unit BETWEEN $2 AND $3
ORDER BY id, rank
