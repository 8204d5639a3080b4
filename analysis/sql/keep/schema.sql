-- The texts whose activations are stored: all, or with --keep N the first N draws.
CREATE VIEW _kept AS
SELECT text_id, position, draw
FROM _texts JOIN _draws USING (text_id)
WHERE draw < coalesce((SELECT value::INTEGER FROM run WHERE key = 'keep'), 2147483647);

-- With --keep, a label is measured on the texts that have it among the first `draws`. For a rare
-- one that is more than were kept. concept_id is NULL for any of the unit's concepts.
CREATE TABLE _reaches (depth SMALLINT, unit INTEGER, concept_id INTEGER, draws INTEGER);

-- Activations on those of its texts that were not kept, from the second sweep.
CREATE TABLE _targeted (
    depth SMALLINT, unit INTEGER, concept_id INTEGER, text_id INTEGER, activation FLOAT
);
CREATE VIEW _beyond_sample AS
FROM _targeted
UNION ALL
SELECT DISTINCT depth, unit, NULL, text_id, activation
FROM _targeted JOIN _reaches USING (depth, unit) JOIN _draws USING (text_id)
WHERE _reaches.concept_id IS NULL AND draw < draws;
