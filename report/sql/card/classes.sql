-- The three classes whose logits the unit raises most, and the three that it lowers most.
SELECT unit AS id, class AS name, logit AS value
FROM class_effects
WHERE layer = $1 AND unit BETWEEN $2 AND $3 AND logit <> 0
QUALIFY row_number() OVER (PARTITION BY id, logit > 0 ORDER BY abs(logit) DESC, class) <= 3
ORDER BY id, logit DESC, class
