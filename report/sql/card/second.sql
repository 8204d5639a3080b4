SELECT first + unit AS id, verdict, auc, support
FROM second_evidence JOIN numbered USING (layer)
WHERE id >= $1 AND id < $2
ORDER BY id
