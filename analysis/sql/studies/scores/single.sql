-- single(u, c) = a(u, c), without replication.

CREATE VIEW _single AS
SELECT layer, unit, concept_id, activation AS value
FROM _all_alone JOIN layers USING (depth)
WHERE _done('single');

CREATE VIEW single_alignments AS FROM _aligned_by('_single');
