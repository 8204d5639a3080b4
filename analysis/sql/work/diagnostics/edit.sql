-- Without rows in `intervention_values`, the feature is grammatical number.
SELECT
    row_number() OVER (ORDER BY len(words), item_id) - 1 AS item,
    item_id, words, anchor, verb, wrong_verb, fold,
    coalesce(true_value, number) AS true_value,
    coalesce(wrong_value, CASE number WHEN 'plural' THEN 'singular' ELSE 'plural' END) AS wrong_value
FROM _sequences JOIN _verbs USING (diagnosis, item_id)
LEFT JOIN intervention_values USING (diagnosis, item_id)
WHERE diagnosis = $diagnosis AND split = 'test'
