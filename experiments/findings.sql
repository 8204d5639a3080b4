-- One run's figures for the paper's findings, and for ours. A study that was not run gives NULL.

WITH ends AS (
    SELECT min_by(layer, depth) AS first, max_by(layer, depth) AS last FROM layers
), phrases AS (
    SELECT layer, avg((kind = 'phrase')::INTEGER) AS share FROM alignments GROUP BY layer
), unseen AS (
    -- A label that is in under 10 of the second corpus's texts, or in over half, scores as chance.
    SELECT
        support >= 10 AND base_rate <= 0.5 AND auc IS NOT NULL AS counts,
        if(counts, auc, 0.5) AS auc,
        if(counts, (average_precision - base_rate) / (1 - base_rate), 0) AS lift
    FROM second_evidence WHERE verdict <> 'dead'
)
SELECT
    (SELECT count(*) FROM texts) AS texts,
    (SELECT min(share) FROM interpretable_share) AS least_interpretable_share,
    selectivities.*,
    (SELECT share FROM phrases WHERE layer = first) AS phrase_share_first,
    (SELECT share FROM phrases WHERE layer = last) AS phrase_share_last,
    (SELECT concepts FROM unique_concepts WHERE layer = first) AS unique_concepts_first,
    (SELECT concepts FROM unique_concepts WHERE layer = last) AS unique_concepts_last,
    (SELECT distance FROM concept_distance WHERE layer = first) AS concept_distance_first,
    (SELECT distance FROM concept_distance WHERE layer = last) AS concept_distance_last,
    (SELECT r FROM frequency_correlation) AS frequency_r,
    (SELECT r FROM loss_correlation) AS loss_r,
    (SELECT count(*) FROM evidence WHERE verdict = 'supported') AS supported,
    (SELECT count(*) FROM evidence WHERE verdict = 'supported' AND layer = last) AS supported_last,
    (SELECT avg(auc) FROM unseen) AS unseen_auc,
    (SELECT avg(lift) FROM unseen) AS unseen_precision
FROM ends, (
    SELECT avg(COLUMNS(['replicate', 'one_instance', 'inclusion', 'random'])) FROM selectivity
) AS selectivities
