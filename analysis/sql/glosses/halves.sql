-- The texts that glosses are fitted on, and those that judge them.
-- With --sites, they are the first in the random order of their keys.
-- `before` counts the sites ahead of a text in its half: by key, and then from the shortest text.

CREATE OR REPLACE TEMPORARY TABLE halves AS
SELECT
    text_id, chosen.key, held_out, sites,
    (sum(sites) OVER (PARTITION BY held_out ORDER BY chosen.key, text_id) - sites)::BIGINT
        AS before_by_key,
    (sum(sites) OVER (PARTITION BY held_out ORDER BY length, text_id) - sites)::BIGINT
        AS before_by_length
FROM (
    SELECT *, key % 2 = 1 AS held_out FROM _gloss_texts WHERE sites > 0
    QUALIFY $sites::HUGEINT IS NULL OR sum(sites) OVER (ORDER BY key, text_id) <= $sites::HUGEINT
) AS chosen
JOIN _texts USING (text_id);
