-- What the evidence is judged on: the run's corpus, or the half that did not choose the concepts.

CREATE OR REPLACE TEMPORARY VIEW judged_texts AS
SELECT text_id, left(text, seen) AS text, length
FROM _texts JOIN _draws USING (text_id)
WHERE getvariable('score') <> 'grounded' OR draw % 2 = 1;

CREATE OR REPLACE TEMPORARY VIEW judged_activations AS FROM activations;
CREATE OR REPLACE TEMPORARY VIEW judged_ranges AS FROM _ranges;
CREATE OR REPLACE TEMPORARY VIEW judged_occurrences AS FROM occurrences;
CREATE OR REPLACE TEMPORARY VIEW judged_labels AS FROM alignments;
