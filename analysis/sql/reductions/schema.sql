-- What the sweep keeps of all the activations, stored or not. Each shard adds rows to both tables,
-- and merge.sql joins them up.

-- Of `texts` activations, `known` were finite. Squares and products are taken about the means.
CREATE TABLE _sums (
    depth SMALLINT, unit INTEGER, top_k INTEGER, texts BIGINT, known BIGINT,
    mean DOUBLE, mean_length DOUBLE, squares DOUBLE, length_squares DOUBLE, products DOUBLE
);

-- The `top_k` highest texts, whose sign is 1, and the lowest, whose sign is -1.
CREATE TABLE _extremes (
    depth SMALLINT, unit INTEGER, sign TINYINT, text_id INTEGER, activation FLOAT
);
