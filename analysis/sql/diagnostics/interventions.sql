-- What each edit does to the verb, and to the other words that follow it. '' is all subsets.
INSERT INTO interventions BY NAME
WITH moved AS (
    SELECT
        item_id, edit, eta,
        max(abs(change)) FILTER (words.position = verb) AS verb_change,
        sum(abs(change)) FILTER (words.position <> verb) AS other_change,
        count(change) FILTER (words.position <> verb) AS others
    FROM intervention_words AS words
    JOIN _interventions AS edited USING (diagnosis, item_id, edit, eta)
    JOIN _verbs USING (diagnosis, item_id)
    WHERE diagnosis = $diagnosis AND words.position > edited.position
    GROUP BY ALL
), items AS (
    SELECT
        *,
        bool_or(correct AND edit = 'none') OVER (PARTITION BY item_id) AS was_correct
    FROM intervention_items JOIN sequences USING (diagnosis, item_id)
    JOIN moved USING (item_id, edit, eta)
    WHERE diagnosis = $diagnosis
), totals AS (
    SELECT
        diagnosis, nullif(part, '') AS subset, edit, eta,
        count(*) AS items, avg(correct::INTEGER) AS accuracy,
        count(*) FILTER (correct AND NOT was_correct) AS repaired,
        count(*) FILTER (was_correct AND NOT correct) AS broken,
        avg(margin_change) AS margin_change, avg(verb_change) AS verb_change,
        sum(other_change) / nullif(sum(others), 0) AS other_change
    FROM (SELECT *, unnest(list_distinct(['', subset])) AS part FROM items)
    GROUP BY diagnosis, part, edit, eta
)
SELECT *, _wilson(accuracy, items, -1.96) AS low, _wilson(accuracy, items, 1.96) AS high
FROM totals
ORDER BY subset NULLS FIRST, eta, list_position(['none', 'true', 'wrong', 'random'], edit);
