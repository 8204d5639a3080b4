-- After token i, `words[i]` is predicted. If there is a `rival`, its logit is subtracted.
CREATE TABLE _decomposed (
    diagnosis VARCHAR, item_id INTEGER, text VARCHAR, suite VARCHAR, condition VARCHAR,
    subject INTEGER, tokens VARCHAR[], ids INTEGER[], words VARCHAR[], word_ids INTEGER[],
    rival VARCHAR, rival_id INTEGER
);

CREATE TABLE _foci (
    diagnosis VARCHAR, item_id INTEGER, focus_id INTEGER, kind VARCHAR, first INTEGER, stop INTEGER
);

CREATE TABLE _contributions (
    diagnosis VARCHAR, item_id INTEGER, focus_id INTEGER, position INTEGER,
    contribution FLOAT, rest FLOAT, bias FLOAT, logit FLOAT
);

CREATE VIEW contributions AS
SELECT
    diagnosis, item_id, text, focus_id, kind,
    CASE WHEN stop > first THEN array_to_string(tokens[first + 1:stop], ' ') END AS focus,
    CASE WHEN stop > first THEN first END AS focus_position,
    position, tokens[position + 1] AS token, words[position + 1] AS word, rival,
    contribution, rest, bias, logit, contribution / nullif(logit, 0) AS share
FROM _contributions
JOIN _foci USING (diagnosis, item_id, focus_id)
JOIN _decomposed USING (diagnosis, item_id);

-- How often the right verb wins by the whole logits, and by one contribution on its own.
CREATE VIEW decomposed_agreement AS
SELECT
    diagnosis, suite, condition,
    count(DISTINCT item_id) AS items,
    avg((logit > 0)::INTEGER) FILTER (kind = 'start') AS accuracy,
    avg((contribution > 0)::INTEGER) FILTER (kind = 'subject') AS by_subject,
    avg((contribution > 0)::INTEGER) FILTER (kind = 'biases') AS by_biases,
    avg((contribution > 0)::INTEGER) FILTER (kind = 'start') AS by_start,
    avg(contribution) FILTER (kind = 'subject') AS subject_contribution,
    avg(contribution) FILTER (kind = 'biases') AS biases_contribution
FROM _contributions
JOIN _foci USING (diagnosis, item_id, focus_id)
JOIN _decomposed USING (diagnosis, item_id)
WHERE rival IS NOT NULL AND position = len(word_ids) - 1
GROUP BY ALL
ORDER BY diagnosis, min(item_id);
