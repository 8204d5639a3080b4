-- Each layer's mean selectivities with M = 1, 3, 5 and 10 concepts a unit.
-- ../measure_selectivity.sql has the formula.

CREATE VIEW selectivity_by_m AS
SELECT layer, m, avg(COLUMNS(['replicate', 'one_instance', 'inclusion', 'random']))
FROM _selectivity_by_m JOIN layers USING (layer)
GROUP BY layer, depth, m
ORDER BY depth, m;
