-- The texts whose activations the sweep stores: the first in the order of draws.sql.

CREATE OR REPLACE TEMPORARY TABLE kept_positions AS
SELECT position FROM _texts ORDER BY md5($seed || ':' || text_id) LIMIT $keep;

-- After --append, some of the new texts come before old ones. No old text can join the sample.
DELETE FROM _activations WHERE cell - 512 * unit NOT IN (FROM kept_positions);
