-- The evidence is judged for every live unit with every concept of the user's. No text chose these
-- concepts, so none is left out. The variable `class` narrows the texts to one class.

CREATE OR REPLACE TEMPORARY VIEW judged_texts AS
SELECT text_id, length FROM _texts JOIN _predictions USING (text_id)
WHERE getvariable('class') IS NULL OR class = getvariable('class');

CREATE OR REPLACE TEMPORARY VIEW judged_activations AS FROM activations;
CREATE OR REPLACE TEMPORARY VIEW judged_ranges AS FROM _ranges;
CREATE OR REPLACE TEMPORARY VIEW judged_occurrences AS
SELECT cue_id AS concept_id, text_id FROM _cue_occurrences WHERE cue_id < 0;
CREATE OR REPLACE TEMPORARY VIEW judged_labels AS
SELECT layer, unit, cue_id AS concept_id FROM _ranges CROSS JOIN _cues WHERE cue_id < 0 AND NOT dead;
CREATE OR REPLACE TEMPORARY TABLE left_out AS SELECT layer, unit, text_id FROM top_texts LIMIT 0;
