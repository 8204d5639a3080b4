-- inclusion(u, c) = (mean of a over the texts that contain c - mean of a over the rest)
--                   / (max of a over the corpus - min of a over the corpus)

CREATE VIEW _inclusion AS
SELECT
    layer, unit, concept_id,
    (positive - negative) / (max_activation::DOUBLE - min_activation) AS value
FROM _split_means JOIN _ranges USING (layer, unit);

CREATE VIEW inclusion_alignments AS FROM _aligned_by('_inclusion');
