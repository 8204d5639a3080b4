-- `other` is the twin's run.

INSERT INTO twin_glosses
SELECT glosses.* FROM other.glosses JOIN _gloss_layers USING (layer) ORDER BY depth, unit;
