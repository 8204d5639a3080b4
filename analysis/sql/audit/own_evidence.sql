-- The verdicts on the user's concepts within $class, or on all texts if that is NULL.
INSERT INTO own_evidence
SELECT
    name, (SELECT name FROM _classes WHERE class = $class),
    verdicts.* EXCLUDE (concept_id)
FROM verdicts JOIN _cues ON cue_id = concept_id JOIN layers USING (layer)
ORDER BY cue_id DESC, depth, unit;
