-- The audit's texts. A quarter of the corpus chooses the cues and their units, and the rest
-- measures them, so that choosing does not bias the intervals.

CREATE OR REPLACE TEMPORARY VIEW audited AS
SELECT text_id, class AS actual, predicted, draw, draw % 4 = 0 AS chooses
FROM _predictions JOIN _draws USING (text_id) WHERE predicted IS NOT NULL;

-- A removal brings in some of what the model did not read, but not all of a book.
CREATE OR REPLACE TEMPORARY VIEW editable AS
SELECT text_id, position, left(text, 4 * seen) AS text FROM _texts;
