-- With --keep, the texts whose activations the sweep stores: the first in the order of draws.sql.

CREATE OR REPLACE TEMPORARY TABLE sampled AS
SELECT position FROM _texts ORDER BY md5($seed || ':' || text_id) LIMIT coalesce($keep, 0);
