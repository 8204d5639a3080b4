SELECT first + unit AS id, contains, texts, loss_change, random_loss_change, standard_error
FROM ablation JOIN numbered USING (layer)
WHERE id >= $1 AND id < $2
ORDER BY id, contains DESC
