-- The texts in a random order, from which every sample is taken.
-- A hash gives the same order in every version of DuckDB, and on any number of threads.

INSERT INTO _draws
SELECT text_id, row_number() OVER (ORDER BY md5($seed || ':' || text_id)) - 1
FROM texts;
