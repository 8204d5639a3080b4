"""The bundled benepar model, in ONNX Runtime. Its card is in data/parser."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from ...common.arrays import Floats
from ...common.hashes import fingerprint
from ...serving.session import Session
from ..words import Sentence, Span
from .chart import all_spans, best_trees

BUNDLED = Path(__file__).parent.parent / "data" / "parser"
MAX_WORDS = 100  # it was trained on up to 60, and a chart grows with the square
MAX_SUBWORDS = 512
CHARTS_AT_ONCE = 256

AS_IN_TRAINING = str.maketrans({"“": '"', "”": '"', "‘": "'", "’": "'", "–": "--", "—": "--"})


class BuiltinParser:
    def __init__(self, directory: Path = BUNDLED) -> None:
        graph, tokenizer = (directory / name for name in ("parser.onnx", "tokenizer.json"))
        self.hash = fingerprint(weights := graph.read_bytes(), tokenizer.read_bytes())
        # Unoptimised: ONNX Runtime would join each sum to its layer norm, in a slower operator.
        self._session = Session(weights, optimise=False)
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        ids = self._tokenizer.get_vocab()
        self._start, self._stop, self._unknown = ids["[CLS]"], ids["[SEP]"], ids["[UNK]"]
        self._subwords: dict[str, list[int]] = {}

    def fits(self, sentence: Sentence) -> bool:
        return len(sentence) <= MAX_WORDS and sum(map(len, self._encode(sentence))) <= MAX_SUBWORDS

    def parse(self, sentences: Sequence[Sentence]) -> list[set[Span]]:
        trees = []
        for first in range(0, len(sentences), CHARTS_AT_ONCE):
            some = sentences[first : first + CHARTS_AT_ONCE]
            trees += best_trees(list(map(len, some)), list(map(self.chart, some)))
        return trees

    def chart(self, sentence: Sentence) -> Floats:
        """The scores of `all_spans`. One sentence at a time: int8 scales are set per call, so in a
        batch a parse would depend on the other sentences."""
        words, (starts, ends) = self._encode(sentence), all_spans(len(sentence))
        inputs = {
            "subwords": np.array([[token for word in words for token in word]], np.int64),
            "word_ends": np.cumsum([len(word) for word in words], dtype=np.int64) - 1,
            "starts": starts,
            "ends": ends,
        }
        return np.asarray(self._session(inputs)["scores"][0])

    def _encode(self, sentence: Sentence) -> list[list[int]]:
        words = sentence.words
        for word in words:
            if word not in self._subwords:
                text = word.translate(AS_IN_TRAINING)
                ids = self._tokenizer.encode(text, add_special_tokens=False).ids
                self._subwords[word] = ids or [self._unknown]
        return [[self._start], *(self._subwords[word] for word in words), [self._stop]]
