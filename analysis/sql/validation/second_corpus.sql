-- The evidence is judged on `other`, a sweep of the second corpus, less the first one's texts.
-- `judged_occurrences` has been filled from it.

CREATE OR REPLACE TEMPORARY VIEW judged_texts AS
SELECT text_id, left(text, seen) AS text, length
FROM other._texts ANTI JOIN (SELECT text FROM texts) USING (text);

CREATE OR REPLACE TEMPORARY VIEW judged_activations AS FROM other.activations;
CREATE OR REPLACE TEMPORARY VIEW judged_ranges AS FROM other._ranges;
CREATE OR REPLACE TEMPORARY VIEW judged_labels AS FROM alignments;
