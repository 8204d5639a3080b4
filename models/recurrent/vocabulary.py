"""Choosing a language model's vocabulary, and encoding sentences with it."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from itertools import count

import numpy as np
import regex

from ...common.arrays import Integers
from ...common.files import PathLike
from ...text.files.lines import read_lines
from ...text.files.paths import find_files
from ...text.normalisation import normalise
from ...text.sentences import END, UNKNOWN
from ...text.tokenizers.words import CLITICS, word_pattern

# Always known, so that the model's tokenizer splits every text as its corpus was split.
RESERVED = (UNKNOWN, END, *CLITICS)
UNKNOWN_ID, END_ID = 0, 1

_split_words = regex.compile(f"{UNKNOWN}|{word_pattern(CLITICS)}").findall


def words_in(paths: Iterable[PathLike], encoding: str | None) -> set[str]:
    lines = (line for path in find_files(paths) for line in read_lines(path, encoding))
    return {word for line in lines for word in _split_words(normalise(line))}


def encode(sentences: Iterable[str], size: int, kept: set[str]) -> tuple[list[str], Integers]:
    """The vocabulary, and the sentences as one stream of ids with END before and after each.

    The vocabulary holds the `size` most frequent words, and those of `kept` that occur.
    """
    numbers: dict[str, int] = defaultdict(count().__next__)
    for word in RESERVED:
        numbers[word]
    stream = array("q", [END_ID])
    for sentence in sentences:
        stream.extend(map(numbers.__getitem__, _split_words(sentence)))
        stream.append(END_ID)

    words = list(numbers)
    counts = np.bincount(stream, minlength=len(words))[len(RESERVED) :]
    ranked = (len(RESERVED) + np.argsort(-counts, kind="stable")).tolist()
    known = [*range(len(RESERVED)), *ranked[:size], *(n for n in ranked[size:] if words[n] in kept)]
    ids = np.full(len(words), UNKNOWN_ID)
    ids[known] = np.arange(len(known))
    return [words[number] for number in known], ids[stream]
