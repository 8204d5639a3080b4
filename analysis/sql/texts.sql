-- The corpus is the distinct, non-empty texts. Every other row that was read goes to `skipped`.
-- Reads the temporary table `rows_read`. Sorting and grouping see numbers and hashes, never texts.

CREATE TEMPORARY TABLE kept AS
SELECT
    digest,
    min(number) AS first,
    row_number() OVER (ORDER BY min(number)) - 1 AS text_id,
    row_number() OVER (ORDER BY min(length), min(number)) - 1 AS position
FROM rows_read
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
    text_id
FROM rows_read LEFT JOIN kept USING (digest)
WHERE number IS DISTINCT FROM first
ORDER BY number;

DROP TABLE kept;
DROP TABLE rows_read;
