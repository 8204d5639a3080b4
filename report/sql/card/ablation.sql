SELECT $2 + unit AS id, contains, texts, loss_change, random_loss_change, standard_error
FROM ablation
WHERE layer = $1 AND unit >= $3 AND unit < $4
ORDER BY id, contains DESC
