-- The errors of highest loss, with the splits taking turns.
WITH errors AS (
    SELECT text_id, class, loss, row_number() OVER (PARTITION BY split ORDER BY loss DESC, text_id)
        AS turn
    FROM _predictions JOIN _texts USING (text_id) WHERE class <> predicted
)
SELECT row_number() OVER (ORDER BY turn, loss DESC, text_id) - 1 AS item, text_id, text, class
FROM errors JOIN editable USING (text_id)
QUALIFY item < $errors
