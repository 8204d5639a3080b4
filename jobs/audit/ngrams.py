"""The n-grams of words and marks that recur in a corpus, and are tied to a class."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import regex
from numpy.typing import ArrayLike, NDArray

from ...common.arrays import Integers
from ...concepts.words import WORD_CHARACTER

_PIECE = regex.compile(rf" ?(?:{WORD_CHARACTER}+|\S)", regex.VERSION1)
MOST_PIECES = 40
FEWEST_TEXTS = 5
LEAST_TIE = np.log(1000)  # chance gives a string such a tie less than once in 1,000


class Pieces:
    """Texts end to end, cut into words and single marks. A piece keeps the space before it."""

    def __init__(self, texts: Sequence[str], fold: Callable[[str], str]) -> None:
        found = [_PIECE.findall(text) for text in texts]
        pieces = pa.array(chain.from_iterable(found), pa.large_string()).dictionary_encode()
        self._spellings: list[str] = pieces.dictionary.to_pylist()
        self._spelling = pieces.indices.to_numpy()
        self.text = np.arange(len(texts)).repeat([len(each) for each in found])
        self.spaced = self._numbered(fold)
        self.bare = self._numbered(lambda piece: fold(piece.lstrip()))
        self.frequency = np.bincount(self.bare)[self.bare]
        self.is_word = np.array([x[-1].isalnum() for x in self._spellings], bool)[self._spelling]

    def spell(self, starts: Integers, length: int) -> str:
        """How the n-gram at `starts` is most often written."""
        ngrams = self._spelling[starts[:100, None] + np.arange(length)].tolist()
        written = Counter(
            "".join(self._spellings[piece] for piece in ngram).lstrip() for ngram in ngrams
        )
        return written.most_common(1)[0][0]

    def _numbered(self, key: Callable[[str], str]) -> Integers:
        keys = pa.array(map(key, self._spellings), pa.large_string()).dictionary_encode()
        return np.asarray(keys.indices.to_numpy().astype(np.int64)[self._spelling])


@dataclass(frozen=True)
class Ngram:
    """Some pieces in a row, which recur."""

    starts: Integers
    length: int
    texts: int
    class_: int
    share: float  # of its texts, in that class
    tie: float

    @property
    def places(self) -> Integers:
        return self.starts[:, None] + np.arange(self.length)


def tie(texts: ArrayLike, share: ArrayLike, base: ArrayLike) -> NDArray[np.float64]:
    """Minus the log of Chernoff's bound on the chance that `share` of these texts, or more, are of
    a class that has the share `base`."""
    p, q = np.clip(share, 1e-12, 1 - 1e-12), np.clip(base, 1e-12, 1 - 1e-12)
    divergence = p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q))
    return np.where(p > q, divergence * texts, 0)


def tied_ngrams(pieces: Pieces, classes: Integers) -> Iterator[Ngram]:
    """N-grams grow a piece at a time, for as long as enough texts have them."""
    base = np.bincount(classes) / len(classes)
    text_at = np.append(pieces.text, -1)
    starts, keys = np.arange(len(pieces.text)), pieces.bare
    for length in range(1, MOST_PIECES + 1):
        order = np.argsort(keys, kind="stable")
        starts, text = starts[order], text_at[starts[order]]
        is_first = np.diff(keys[order], prepend=-1) != 0
        ngram, edges = np.cumsum(is_first) - 1, np.append(np.flatnonzero(is_first), len(starts))
        once = is_first | (np.diff(text, prepend=-1) != 0)
        texts = np.bincount(ngram[once])

        pairs, hits = np.unique(ngram[once] * len(base) + classes[text[once]], return_counts=True)
        of_pair, class_ = np.divmod(pairs, len(base))
        support = texts[of_pair]
        ties = tie(support, hits / support, base[class_])
        tied = np.flatnonzero((hits >= FEWEST_TEXTS) & (ties >= LEAST_TIE))
        tied = tied[np.argsort(-ties[tied], kind="stable")]
        for best in tied[np.unique(of_pair[tied], return_index=True)[1]]:
            own = starts[edges[of_pair[best]] : edges[of_pair[best] + 1]].copy()
            share = hits[best] / support[best]
            yield Ngram(own, length, int(support[best]), int(class_[best]), share, ties[best])

        grows = (texts[ngram] >= FEWEST_TEXTS) & (text_at[starts + length] == text)
        starts = starts[grows]
        keys = ngram[grows] * len(text_at) + pieces.spaced[starts + length]
