-- occlusion(u, c) = the sum, over u's K top texts s that contain c, of
--                   a(u, s) - a(u, s with c occluded), divided by K.

CREATE VIEW _occlusion AS
SELECT layer, unit, concept_id, sum(intact.activation::DOUBLE - occluded.activation) / k AS value
FROM _occluded AS occluded
JOIN layers USING (depth)
JOIN top_texts AS intact USING (layer, unit, text_id)
JOIN _top_text_counts USING (layer, unit)
WHERE _done('occlusion')
GROUP BY layer, unit, concept_id, k;

CREATE VIEW occlusion_alignments AS FROM _aligned_by('_occlusion');
