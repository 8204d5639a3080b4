"""Limits on the size of input, far above what is usual. See docs/limits.md."""

LONGEST_LINE = 10_000_000  # characters, in a line or a cell; War and Peace has a third of that
LONGEST_DOCUMENT = 500_000_000  # characters of JSON that must be read in one piece
DEEPEST_NESTING = 100  # of brackets
MOST_EXPANSION = 300  # times a compressed file's size; text gives 3 to 10
FREE_EXPANSION = 4_000_000  # bytes, to which any file may expand
LARGEST_REQUEST = 64_000  # bytes, to the explorer
