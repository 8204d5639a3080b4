SELECT
    row_number() OVER (ORDER BY len(words), item_id) - 1 AS item,
    item_id, words, anchor, verb, wrong_verb, number, fold
FROM _sequences JOIN _verbs USING (diagnosis, item_id)
WHERE diagnosis = $diagnosis AND split = 'test'
