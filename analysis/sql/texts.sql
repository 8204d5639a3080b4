-- The corpus is the distinct, non-empty texts. Every other row that was read goes to `skipped`.
-- Reads the temporary table `rows_read`. Sorting and grouping see numbers and hashes, never texts.

-- Only with --append are there any.
CREATE TEMPORARY TABLE earlier AS SELECT unhex(sha256(text)) AS digest, text_id, position FROM _texts;

-- The new positions begin a shard, so the sweep's earlier shards stay as they are.
CREATE TEMPORARY TABLE kept AS
SELECT
    digest,
    min(number) AS first,
    row_number() OVER (ORDER BY min(number)) - 1 + (SELECT count(*) FROM earlier) AS text_id,
    row_number() OVER (ORDER BY min(length), min(number)) - 1
        + (SELECT coalesce(max(position) // 512 + 1, 0) * 512 FROM earlier) AS position
FROM rows_read ANTI JOIN earlier USING (digest)
WHERE length > 0
GROUP BY digest;

INSERT INTO _texts
SELECT
    text_id, text, label, target, key, split, source, line,
    length, seen < length(text), seen, position
FROM rows_read JOIN kept ON number = first
ORDER BY text_id;

INSERT INTO skipped
SELECT
    source, line, key,
    CASE WHEN text = '' THEN 'empty' WHEN length = 0 THEN 'no tokens' ELSE 'duplicate' END,
    coalesce(kept.text_id, earlier.text_id)
FROM rows_read LEFT JOIN kept USING (digest) LEFT JOIN earlier USING (digest)
WHERE number IS DISTINCT FROM first
ORDER BY number;

DROP TABLE earlier;
DROP TABLE kept;
