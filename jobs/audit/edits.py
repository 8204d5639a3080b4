"""Putting a cue into a text or taking it out, each beside a control of as many tokens."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import regex

from ...concepts.words import UNSPACED, Span
from ...serving.model import Model
from .cues import Cue

_WORD = regex.compile(rf"[{UNSPACED}]\p{{M}}*|[^\s{UNSPACED}]+")


class Edit(NamedTuple):
    """An insertion puts `string` at `start`, and its control puts `filler` there. A removal has
    neither, and its control removes what is not the cue between `start` and `end`."""

    text: str
    control: str
    start: int
    end: int
    string: str | None = None
    filler: str | None = None


def word_spans(text: str) -> list[Span]:
    """What stands between spaces; in a script that has none, each character."""
    return [match.span() for match in _WORD.finditer(text)]


def put(text: str, offset: int, string: str) -> str:
    return " ".join(f"{text[:offset]} {string} {text[offset:]}".split())


def cut(text: str, spans: Sequence[Span]) -> str:
    """`spans` are in order of their starts."""
    parts, done = [], 0
    for start, end in spans:
        parts.append(text[done:start])
        done = max(done, end)
    return " ".join(("".join(parts) + text[done:]).split())


def insertion(
    model: Model,
    text: str,
    cue: Cue,
    donor: str | None,
    neutral: Sequence[str],
    rng: np.random.Generator,
) -> Edit:
    """The cue as the text `donor` has it, and as far along. With no donor, it goes anywhere."""
    if donor is None:
        string, place = cue.strings[rng.integers(len(cue.strings))], rng.random()
    else:
        matches = cue.find(donor)
        start, end = matches[rng.integers(len(matches))]
        string, place = donor[start:end].strip(), start / max(len(donor) - (end - start), 1)
    size = len(model.tokenizer.spans(string, model.max_length))
    # In a long text, it must end before the model stops reading.
    room = model.tokenizer.spans(text, model.max_length)[: max(model.max_length - size - 1, 0)]
    last = room[:, 1].max(initial=0)
    gaps = np.array([0, *(end for _, end in word_spans(text) if end <= last)])
    offset = int(gaps[np.abs(gaps - place * last).argmin()])
    filler = _filler(model, neutral, size, rng)
    return Edit(
        put(text, offset, string), put(text, offset, filler), offset, offset, string, filler
    )


def removal(model: Model, text: str, cue: Cue, rng: np.random.Generator) -> Edit:
    """Every occurrence goes. The control loses a random stretch of the rest."""
    matches = cue.find(text)
    in_cue = np.zeros(len(text) + 1, bool)
    for start, end in matches:
        in_cue[start:end] = True
    tokens = model.tokenizer.spans(text, model.max_length)
    before = np.append(0, np.cumsum(in_cue))
    others = tokens[before[tokens[:, 1]] == before[tokens[:, 0]]]
    size = min(len(tokens) - len(others), len(others))
    first = rng.integers(len(others) - size + 1)
    # Spaces between tokens stay, or a word could run into the cue and make it another word.
    lost = others[first : first + size].tolist()
    start, end = (lost[0][0], lost[-1][1]) if lost else (0, 0)
    return Edit(cut(text, matches), cut(text, lost), start, end)


def _filler(model: Model, neutral: Sequence[str], size: int, rng: np.random.Generator) -> str:
    words = " ".join(neutral[index] for index in rng.integers(len(neutral), size=size))
    end = model.tokenizer.spans(words, size)[:, 1].max(initial=0)
    return words[:end].rstrip().ljust(end, ".")  # a space at its end would be lost
