-- pmi(u, c) = log [ p(u, c) / (p(u) p(c)) ]
--   p(u, c): the share of u's K top texts that contain c.
--   p(u) = K / |S|.  p(c): the share of the corpus S that contains c.

CREATE VIEW _pmi AS
WITH in_top AS (
    SELECT layer, unit, concept_id, count(*) AS top_containing FROM _in_top_texts GROUP BY ALL
), in_corpus AS (
    SELECT concept_id, count(*) AS containing FROM _all_occurrences GROUP BY concept_id
), shares AS (
    SELECT
        layer, unit, concept_id,
        top_containing / k AS p_uc, k / corpus.size AS p_u, containing / corpus.size AS p_c
    FROM _candidates
    JOIN _top_text_counts USING (layer, unit)
    LEFT JOIN in_top USING (layer, unit, concept_id)
    LEFT JOIN in_corpus USING (concept_id)
    CROSS JOIN (SELECT count(*) AS size FROM texts) AS corpus
)
-- Rounded, so that equal ratios tie.
SELECT layer, unit, concept_id, round(ln(p_uc / (p_u * p_c)), 9) AS value
FROM shares
WHERE _done('match_all');

CREATE VIEW pmi_alignments AS FROM _aligned_by('_pmi');
