"""Morphemes, by Morfessor Baseline.

A model is stored as Morfessor's segmentation text: a line such as `1 kick + ed` for each word.
"""

import random
from collections.abc import Mapping
from functools import lru_cache
from itertools import accumulate, pairwise
from pathlib import Path

import morfessor

BUNDLED = Path(__file__).parent / "data" / "morphemes" / "english.txt"
WORD_TYPES = 30_000  # how many of the commonest words are trained on
FEW_WORD_TYPES = 10_000  # with fewer, Morfessor splits far too much


class Morphemes:
    def __init__(self, segmentations: str) -> None:
        self._model = morfessor.BaselineModel()
        entries = (line.split(" ", 1) for line in segmentations.splitlines())
        self._model.load_segmentations(
            (int(count), morphs.replace(" + ", ""), morphs.split(" + "))
            for count, morphs in entries
        )
        self._cuts: dict[str, list[int]] = {}

    def split(self, word: str) -> list[str]:
        """The word's morphemes, in its own case. A word that is not all letters stays whole."""
        if not word.isalpha():
            return [word]
        if word not in self._cuts:
            lowered = "".join(letter.lower()[0] for letter in word)  # "İ" must stay one letter
            morphs, _ = self._model.viterbi_segment(lowered)
            self._cuts[word] = [0, *accumulate(map(len, morphs))]
        return [word[start:end] for start, end in pairwise(self._cuts[word])]


@lru_cache(maxsize=1)
def load_morphemes(segmentations: str | None = None) -> Morphemes:
    """The model with these segmentations, or the bundled English one."""
    return Morphemes(segmentations or BUNDLED.read_text("utf-8"))


def train_morphemes(counts: Mapping[str, int]) -> str:
    """Segmentations for the commonest of these lower-case words, the same on every run."""
    words = sorted(counts, key=lambda word: (-counts[word], word))[:WORD_TYPES]
    model = morfessor.BaselineModel()
    # Each word counts once. With frequencies, even their logarithms, common words stay whole.
    model.load_data((1, word) for word in sorted(words))
    morfessor.utils.show_progress_bar = False
    callers_state = random.getstate()  # Morfessor shuffles with the global generator
    random.seed(0)
    try:
        model.train_batch()
    finally:
        random.setstate(callers_state)
    return "".join(f"{n} {' + '.join(morphs)}\n" for n, _, morphs in model.get_segmentations())
