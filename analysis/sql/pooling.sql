-- With --pool max, `_ranges` describes the texts' peaks. Ablation sets a unit to this mean instead.
CREATE TABLE _means (depth SMALLINT, unit INTEGER, mean FLOAT);
