"""Word vectors, from a GloVe, fastText or ConceptNet Numberbatch file. It is streamed, and only the
wanted words are kept."""

import re
import unicodedata
from collections.abc import Iterable, Set
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..common import UserError
from . import fasttext
from .files.lines import decode, open_bytes, split_lines

Vector = NDArray[np.float64]

_FIELD = re.compile(r"[^ \t\r\n]+")  # other white space may be part of a word
_NUMBERBATCH_PREFIX = "/c/en/"


def read_vectors(path: Path, words: Set[str], encoding: str | None = None) -> dict[str, Vector]:
    """The vectors of those `words` that have one, as they are written or else in lower case."""
    with open_bytes(path) as stream:
        if stream.peek(4).startswith(fasttext.MAGIC):
            return fasttext.read_model(stream, path, words)
        lines = split_lines(decode(stream, str(path), encoding), str(path))
        found = _read_text(lines, path, {*words, *map(str.lower, words)})
    spellings = {word: word if word in found else word.lower() for word in words}
    return {word: found[spelling] for word, spelling in spellings.items() if spelling in found}


def _read_text(lines: Iterable[str], path: Path, words: Set[str]) -> dict[str, Vector]:
    """A word and its numbers on each line. The first may hold the counts of words and numbers."""
    found: dict[str, Vector] = {}
    size = 0
    for number, line in enumerate(lines, 1):
        if not (first := _FIELD.search(line)):
            continue
        word = unicodedata.normalize("NFC", first.group().removeprefix(_NUMBERBATCH_PREFIX))
        if size and (word not in words or word in found):
            continue
        fields = _FIELD.findall(line, first.end())
        if not size and len(fields) == 1 and (word + fields[0]).isdecimal():
            size = int(fields[0])
            continue
        size = size or len(fields)
        if len(fields) > size and _numbers(fields[:1]) is None:
            continue  # an entry with a space, such as "at name@domain.com" in GloVe 840B
        if (vector := _numbers(fields)) is None or len(vector) != size:
            raise UserError(
                f'Line {number} of {path} is not a word and its vector: "{line.strip():.40}". '
                "Give a GloVe, fastText or ConceptNet Numberbatch file, as it was published."
            )
        found[word] = vector
    if not size:
        raise UserError(f"{path} is empty. Give a GloVe, fastText or ConceptNet Numberbatch file.")
    return found


def _numbers(fields: list[str]) -> Vector | None:
    try:
        values = np.array(fields, np.float64)
    except ValueError:
        return None
    return values if values.size and np.isfinite(values).all() else None
