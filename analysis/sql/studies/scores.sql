-- Every score other than DoA that the run has.

CREATE VIEW scores AS
SELECT 'pmi' AS score, * FROM _pmi
UNION ALL SELECT 'occlusion', * FROM _occlusion
UNION ALL SELECT 'inclusion', * FROM _inclusion
UNION ALL SELECT 'single', * FROM _single
UNION ALL SELECT 'grounded', * FROM _grounded;
