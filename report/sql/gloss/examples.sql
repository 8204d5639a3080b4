-- Up to 20 peaks, the lower examples, and the misses. `place` counts from the `first` site.
SELECT
    unit AS id, level, miss, text_id, first, example.place - first AS place,
    activations[example.place - first + 1] AS activation, activations, patterns,
    CASE WHEN signed THEN mean ELSE 0 END AS origin
FROM _gloss_examples AS example JOIN _glosses USING (layer, unit)
WHERE layer = $1 AND unit BETWEEN $2 AND $3 AND rank <= 20 AND NOT dead
ORDER BY id, level DESC, miss DESC, rank
