SELECT unit AS id, label, source, r
FROM label_scores
WHERE layer = $1 AND unit BETWEEN $2 AND $3
ORDER BY id, source, r DESC, label
