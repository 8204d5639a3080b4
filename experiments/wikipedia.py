"""The text from which the bundled parser and morphemes learn."""

from collections.abc import Iterator
from pathlib import Path

from ..text.files.lines import read_lines
from ..text.files.paths import find_files


def paragraphs_in(folder: Path) -> Iterator[str]:
    """The titles and paragraphs of WikiExtractor's output."""
    for path in find_files([folder]):
        yield from (line for line in read_lines(path) if not line.startswith(("<doc ", "</doc>")))
