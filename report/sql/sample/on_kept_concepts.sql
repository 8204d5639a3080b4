-- on_concepts.sql for a run made with --keep, whose second sweep has drawn such a sample.
WITH containing AS (
    FROM occurrences SEMI JOIN _kept USING (text_id) JOIN alignments USING (concept_id)
), found AS (
    SELECT layer, unit, activation FROM activations SEMI JOIN containing USING (layer, unit, text_id)
    UNION ALL
    SELECT layer, unit, activation
    FROM _beyond_sample JOIN layers USING (depth) WHERE concept_id IS NULL
)
SELECT id, activation FROM found JOIN numbered USING (layer, unit) WHERE activation IS NOT NULL
