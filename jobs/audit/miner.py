"""From the n-grams that are tied to a class, to one entry for each thing."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from heapq import nsmallest
from typing import Any

import numpy as np
import pyarrow as pa
import re2

from ...common.arrays import Integers
from ...serving.inference import Inference
from ..tasks import cpu_only
from .ngrams import LEAST_TIE, Ngram, Pieces, tie, tied_ngrams

NGRAMS_PER_ENTRY = 50
MOST_VARIANTS = 8
NEARLY_ALL = 0.75
SLOT_PIECES, SLOT_CHARACTERS = 10, 80  # what may vary between the parts of a template


@dataclass
class Entry:
    """N-grams that overlap. The first, with the strongest tie, leads."""

    leader: Ngram
    variants: list[Ngram] = field(default_factory=list)

    def is_whole(self, ngram: Ngram) -> bool:
        return ngram.texts >= NEARLY_ALL * self.leader.texts

    def takes(self, ngram: Ngram, has_own_word: bool) -> bool:
        """Not an n-gram of another class, nor one that says more about this class than the leader
        does, nor a set phrase that happens to contain the leader."""
        says_more = tie(ngram.texts, ngram.share, self.leader.share) >= LEAST_TIE
        apart = says_more or (has_own_word and not self.is_whole(ngram))
        return ngram.class_ == self.leader.class_ and not apart

    def form(self, pieces: Pieces) -> Ngram:
        """The longest n-gram around the leader that nearly all of its texts have."""

        def spelled(ngram: Ngram) -> str:
            return pieces.spell(ngram.starts, ngram.length).casefold()

        core, whole = spelled(self.leader), filter(self.is_whole, (self.leader, *self.variants))
        return max(
            (ngram for ngram in whole if core in spelled(ngram)), key=lambda ngram: ngram.length
        )


@cpu_only
def mine(inference: Inference, shard: pa.Table, *, candidates: int) -> pa.Table:
    """The `candidates` entries with the strongest ties, as rows of `_cues`."""
    [corpus] = shard.to_pylist()
    pieces = Pieces(corpus["texts"], inference.model.tokenizer.fold)
    ngrams = nsmallest(
        NGRAMS_PER_ENTRY * candidates,
        tied_ngrams(pieces, np.array(corpus["classes"])),
        key=lambda ngram: (-ngram.tie, -ngram.length),
    )
    entries = merge(ngrams, pieces)
    forms = [entry.form(pieces) for entry in entries]
    rows = [
        {"cue_id": cue_id} | _cue([entries[i] for i in parts], [forms[i] for i in parts], pieces)
        for cue_id, parts in enumerate(templates(forms, pieces)[:candidates])
    ]
    return pa.Table.from_pylist(rows) if rows else pa.table({"cue_id": pa.array([], pa.int32())})


def merge(ngrams: Sequence[Ngram], pieces: Pieces) -> list[Entry]:
    """Each joins the entry that at least half of its occurrences overlap, or starts its own."""
    entries: list[Entry] = []
    owners = np.full(len(pieces.text), -1)
    for ngram in ngrams:
        owned, first = owners[ngram.places], ngram.places[0]
        rare_elsewhere = len(ngram.starts) >= NEARLY_ALL * pieces.frequency[first]
        has_own_word = (pieces.is_word[first] & rare_elsewhere & (owned < 0).all(axis=0)).any()
        near = np.flatnonzero(2 * _rows_with_each(owned) >= len(ngram.starts))
        index = next((i for i in near if entries[i].takes(ngram, has_own_word)), len(entries))
        if index == len(entries):
            entries.append(Entry(ngram))
        else:
            entries[index].variants.append(ngram)
        if entries[index].is_whole(ngram):
            owners[ngram.places] = index
    return entries


def templates(forms: Sequence[Ngram], pieces: Pieces) -> list[list[int]]:
    """Chains of forms, each nearly always just after the last: a link, a byline or a signature,
    with slots for what varies. Most chains are one form. The strongest come first."""
    starting = np.full(len(pieces.text) + SLOT_PIECES + 1, -1)
    text_at = np.append(pieces.text, starting[: SLOT_PIECES + 1])
    for index, form in reversed(list(enumerate(forms))):
        starting[form.starts] = index
    sizes = np.array([len(form.starts) for form in forms])
    following: dict[int, int] = {}
    for index, form in enumerate(forms):
        ahead = form.starts[:, None] + form.length + np.arange(SLOT_PIECES + 1)
        seen = np.where(text_at[ahead] == text_at[form.starts, None], starting[ahead], -1)
        counts = _rows_with_each(seen)
        bound = counts >= NEARLY_ALL * np.maximum(sizes[: len(counts)], sizes[index])
        for other in seen.T[np.isin(seen.T, np.flatnonzero(bound))].tolist():  # nearest first
            free = other not in following.values() and index not in _chain(other, following)
            if free and forms[other].class_ == form.class_:
                following[index] = other
                break
    firsts = set(range(len(forms))) - set(following.values())
    return sorted((_chain(first, following) for first in firsts), key=min)


def _chain(first: int, following: dict[int, int]) -> list[int]:
    return [first, *(_chain(following[first], following) if first in following else ())]


def _rows_with_each(numbers: Integers) -> Integers:
    """For each number from 0, how many rows hold it. -1 stands for none."""
    ordered = np.sort(numbers, axis=1)
    return np.bincount(ordered[np.diff(ordered, axis=1, prepend=-1) != 0])


def _cue(entries: Sequence[Entry], forms: Sequence[Ngram], pieces: Pieces) -> dict[str, Any]:
    """Its variants are its leaders, and the strongest n-grams that add something."""
    parts = [pieces.spell(form.starts, form.length) for form in forms]
    name = " … ".join(parts)
    variants = [pieces.spell(entry.leader.starts, entry.leader.length) for entry in entries]
    for other in (pieces.spell(x.starts, x.length) for entry in entries for x in entry.variants):
        if len(variants) > MOST_VARIANTS:
            break
        if not any(other.casefold() in known.casefold() for known in (name, *variants)):
            variants.append(other)
    regex = f".{{0,{SLOT_CHARACTERS}}}?".join(map(_as_whole_words, parts))
    return {
        "name": name,
        "class": forms[0].class_,
        "strings": parts if len(parts) == 1 else [],
        "regexes": [] if len(parts) == 1 else [regex],
        "variants": [variant for variant in variants if variant != name][:MOST_VARIANTS],
    }


def _as_whole_words(string: str) -> str:
    """As a regex. RE2 knows the edges of words only in ASCII."""
    before, after = (r"\b" * (end.isascii() and end.isalnum()) for end in (string[0], string[-1]))
    return f"{before}{re2.escape(string)}{after}"
