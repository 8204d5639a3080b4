-- An insertion flips a prediction to the cue's class, and a removal flips it away. The interval is
-- for how much more often that happens than with the control: 95%, by Bonett and Price's method for
-- paired shares. Cues rank by their reach: the predictions that would flip if the cue were put into
-- every text of the other classes, and taken out of its own. It goes by the intervals' lower ends,
-- so that little evidence counts for little.

INSERT INTO _effects
WITH flips AS (
    SELECT
        cue_id, inserting,
        gives(edited, class) = inserting AS by_cue, gives(control, class) = inserting AS by_control
    FROM _trials JOIN chosen USING (cue_id)
    WHERE list_max(edited) IS NOT NULL AND list_max(control) IS NOT NULL
), rates AS (
    SELECT
        cue_id, inserting, count(*) AS n,
        avg(by_cue::INTEGER) AS flipped, avg(by_control::INTEGER) AS control,
        (count(*) FILTER (by_cue > by_control) + 1) / (n + 2) AS only_cue,
        (count(*) FILTER (by_cue < by_control) + 1) / (n + 2) AS only_control,
        only_cue - only_control AS centre,
        1.96 * sqrt((only_cue + only_control - centre ** 2) / (n + 2)) AS margin,
        greatest(centre - margin, -1) AS low, least(centre + margin, 1) AS high
    FROM flips GROUP BY cue_id, inserting
), reaches AS (
    SELECT cue_id, sum(greatest(low, 0) * texts) AS reach
    FROM rates JOIN eligible(chosen) USING (cue_id, inserting) GROUP BY cue_id
), spread AS (
    SELECT cue_id, count(*) AS texts, avg((_predictions.class = chosen.class)::INTEGER) AS share
    FROM _cue_occurrences JOIN _predictions USING (text_id) LEFT JOIN chosen USING (cue_id)
    GROUP BY cue_id
), judged AS (
    SELECT
        cue_id, chosen.class, coalesce(texts, 0), share, reach,
        coalesce(put.n, 0), put.flipped, put.control, put.low, put.high,
        coalesce(cut.n, 0), cut.flipped, cut.control, cut.low, cut.high
    FROM cues LEFT JOIN chosen USING (cue_id) LEFT JOIN spread USING (cue_id)
    LEFT JOIN reaches USING (cue_id)
    LEFT JOIN (FROM rates WHERE inserting) AS put USING (cue_id)
    LEFT JOIN (FROM rates WHERE NOT inserting) AS cut USING (cue_id)
)
SELECT cue_id, row_number() OVER (ORDER BY reach DESC, abs(cue_id)), * EXCLUDE (cue_id)
FROM judged WHERE reach > 0 OR cue_id < 0;
