-- The cues under test, which are the user's if $own, and the texts that each step takes for them.

CREATE OR REPLACE TEMPORARY TABLE cues AS FROM _cues WHERE (cue_id < 0) = $own;
CREATE OR REPLACE TEMPORARY TABLE chosen AS FROM _chosen SEMI JOIN cues USING (cue_id);

-- For each cue of the table `aims`, n random texts that lack it, and that both the label and the
-- model give to other classes than its own. Each is paired with a `donor`, a text that has the cue.
CREATE OR REPLACE TEMPORARY MACRO insertions(aims, choosing, n) AS TABLE
WITH pools AS (
    SELECT class AS aim, unnest(min_by(text_id, draw, 20 * n)) AS text_id
    FROM (SELECT DISTINCT class FROM query_table(aims)) CROSS JOIN audited
    WHERE chooses = choosing AND class IS DISTINCT FROM actual AND class IS DISTINCT FROM predicted
    GROUP BY class
), hosts AS (
    SELECT cue_id, text_id, row_number() OVER (PARTITION BY cue_id ORDER BY draw) - 1 AS turn
    FROM query_table(aims) JOIN pools ON aim IS NOT DISTINCT FROM class
    JOIN _draws USING (text_id) ANTI JOIN _cue_occurrences USING (cue_id, text_id)
    QUALIFY turn < n
), donors AS (
    SELECT cue_id, min_by(text_id, draw, n) AS ids
    FROM _cue_occurrences JOIN _draws USING (text_id) GROUP BY cue_id
)
SELECT cue_id, hosts.text_id, true AS inserting, left(donor.text, donor.seen) AS donor
FROM hosts JOIN _cues USING (cue_id) LEFT JOIN donors USING (cue_id)
LEFT JOIN _texts AS donor ON donor.text_id = ids[turn % len(ids) + 1]
WHERE ids IS NOT NULL OR len(strings) > 0;

-- And up to n that have it, and that the model gives to its class.
CREATE OR REPLACE TEMPORARY MACRO removals(aims, choosing, n) AS TABLE
SELECT cue_id, unnest(min_by(text_id, draw, n)) AS text_id, false AS inserting, NULL AS donor
FROM query_table(aims) JOIN _cue_occurrences USING (cue_id) JOIN audited USING (text_id)
WHERE chooses = choosing AND predicted = class GROUP BY cue_id;

-- And up to n that lack it, and that the model gives to its class all the same.
CREATE OR REPLACE TEMPORARY MACRO bystanders(aims, choosing, n) AS TABLE
WITH pools AS (
    SELECT predicted AS class, unnest(min_by(text_id, draw, 20 * n)) AS text_id
    FROM audited WHERE chooses = choosing GROUP BY predicted
)
SELECT cue_id, unnest(min_by(text_id, draw, n)) AS text_id
FROM query_table(aims) JOIN pools USING (class) JOIN _draws USING (text_id)
ANTI JOIN _cue_occurrences USING (cue_id, text_id) GROUP BY cue_id;

-- How many of the corpus's texts each kind of trial stands for.
CREATE OR REPLACE TEMPORARY MACRO eligible(aims) AS TABLE
WITH others AS (
    SELECT class, count(*) AS texts
    FROM _classes JOIN audited ON class <> actual AND class <> predicted GROUP BY class
), having_it AS (
    SELECT
        cue_id, count(*) FILTER (predicted = class) AS of_class,
        count(*) FILTER (class <> actual AND class <> predicted) AS of_others
    FROM query_table(aims) JOIN _cue_occurrences USING (cue_id) JOIN audited USING (text_id)
    GROUP BY cue_id
)
SELECT cue_id, true AS inserting, texts - coalesce(of_others, 0) AS texts
FROM query_table(aims) JOIN others USING (class) LEFT JOIN having_it USING (cue_id)
UNION ALL
SELECT cue_id, false, of_class FROM having_it;

-- Whether an outcome's likeliest class is this one.
CREATE OR REPLACE TEMPORARY MACRO gives(outcome, class) AS
list_position(outcome, list_max(outcome)) = class + 1 AND list_max(outcome) IS NOT NULL;
