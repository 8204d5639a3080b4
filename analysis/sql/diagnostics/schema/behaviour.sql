CREATE TABLE test_items (
    diagnosis VARCHAR,
    item_id BIGINT,
    family VARCHAR,
    suite VARCHAR,
    condition VARCHAR,
    attractors INTEGER,
    variants STRUCT(name VARCHAR, regions VARCHAR[])[],
    formula VARCHAR,
    source VARCHAR,
    line BIGINT
);

CREATE TABLE _outcomes (
    diagnosis VARCHAR,
    item_id BIGINT,
    correct BOOLEAN,  -- NULL if skipped
    skipped VARCHAR,
    unknown_words BOOLEAN,
    tokens STRUCT(
        variant VARCHAR, region INTEGER, position INTEGER, token VARCHAR, surprisal DOUBLE
    )[]
);

CREATE VIEW outcomes AS
SELECT diagnosis, item_id, family, suite, condition, attractors, correct, skipped, unknown_words
FROM test_items JOIN _outcomes USING (diagnosis, item_id);

CREATE VIEW surprisals AS
SELECT diagnosis, item_id, unnest(tokens, max_depth := 2) FROM _outcomes;

CREATE VIEW _accuracy AS
SELECT diagnosis, family, suite, condition, attractors,
    CASE grouping(suite, condition, attractors)
        WHEN 1 THEN 'condition' WHEN 2 THEN 'attractors' ELSE 'family' END AS grouped_by,
    min(item_id) AS first_item,
    count(correct) AS items,
    avg(correct::INTEGER) AS accuracy,
    _wilson(accuracy, items, -1.96) AS low,
    _wilson(accuracy, items, 1.96) AS high,
    count(*) FILTER (skipped = 'out of vocabulary') AS out_of_vocabulary,
    count(skipped) - out_of_vocabulary AS other_skipped,
    count(correct) FILTER (unknown_words) AS with_unknown_words
FROM outcomes
GROUP BY diagnosis, family, GROUPING SETS ((suite, condition), (suite, attractors), ());

CREATE VIEW accuracy_by_condition AS
SELECT * EXCLUDE (attractors, grouped_by, first_item) FROM _accuracy
WHERE grouped_by = 'condition'
ORDER BY diagnosis, family, suite, first_item;

CREATE VIEW accuracy_by_attractors AS
SELECT * EXCLUDE (condition, grouped_by, first_item) FROM _accuracy
WHERE grouped_by = 'attractors' AND attractors IS NOT NULL
ORDER BY diagnosis, family, suite, attractors;

CREATE VIEW accuracy_by_family AS
SELECT * EXCLUDE (suite, condition, attractors, grouped_by, first_item) FROM _accuracy
WHERE grouped_by = 'family'
ORDER BY diagnosis, family;
