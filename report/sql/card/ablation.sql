SELECT unit AS id, contains, texts, loss_change, random_loss_change, standard_error
FROM ablation
WHERE layer = $1 AND unit BETWEEN $2 AND $3
ORDER BY id, contains DESC
