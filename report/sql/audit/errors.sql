-- Up to $1 errors, worst first. To choose them, the cells of the matrices take turns.
SELECT text_id, split, actual, predicted, probability, left(text, 400) AS text, len(text) > 400 AS cut
FROM (
    SELECT text_id, split, actual, predicted, list_max(probabilities) AS probability, loss
    FROM predictions JOIN _texts USING (text_id) WHERE NOT correct
    ORDER BY
        text_id IN (SELECT text_id FROM explanations) DESC,
        row_number() OVER (PARTITION BY split, actual, predicted ORDER BY loss DESC, text_id),
        loss DESC, text_id
    LIMIT $1
) JOIN (SELECT text_id, text FROM _texts) USING (text_id)
ORDER BY loss DESC, text_id
