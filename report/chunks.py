"""Cutting the cards' data into files, so that a page loads little, however large the run."""

from collections.abc import Iterator, Mapping

import pyarrow as pa

UNITS_A_FILE = 128
BYTES_OF_TEXTS, MOST_TEXT_FILES = 2**16, 2048

File = tuple[str, object]  # its name in data/, and its content


def unit_chunks(
    ids: range, tables: Mapping[str, pa.Table]
) -> Iterator[tuple[int, range, dict[str, pa.Table]]]:
    """Each file's number, ids and rows. The tables are sorted by `id`."""
    owners = {name: table["id"].to_numpy() for name, table in tables.items()}
    for first in ids[::UNITS_A_FILE]:
        own = range(first, min(first + UNITS_A_FILE, ids.stop))
        edges = {name: each.searchsorted([first, own.stop]) for name, each in owners.items()}
        rows = {name: tables[name].slice(a, b - a) for name, (a, b) in edges.items()}
        yield first // UNITS_A_FILE, own, rows


def texts_a_file(texts: pa.Table) -> int:
    files = min(max(texts.nbytes // BYTES_OF_TEXTS, 1), MOST_TEXT_FILES)
    return max(-(-len(texts) // int(files)), 1)


def text_files(folder: str, texts: pa.Table) -> Iterator[File]:
    """A text is stored once, however many cards show it."""
    size = texts_a_file(texts)
    for first in range(0, len(texts), size):
        yield f"{folder}/{first // size}", texts.slice(first, size)
