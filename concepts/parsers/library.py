"""The benepar library, for `benepar_en3`, its other languages and users' own models."""

import pickle
import threading
from collections.abc import Sequence

import benepar
from nltk import Tree

from ...common import UserError
from ...common.errors import first_line
from ...common.hashes import fingerprint
from ...text.tokenizers.transformers4 import tokenizers_for_benepar
from ..words import Sentence, Span

MAX_WORDS = 150
SPECIAL_TOKENS = 4  # reserved for the encoders' special tokens


class BeneparParser:
    def __init__(self, model: str) -> None:
        try:
            with tokenizers_for_benepar():
                self._parser = benepar.Parser(model, batch_size=16)
        except LookupError as error:
            raise UserError(
                f"benepar has no model {model}. Give its folder, or fetch a published one: "
                f"python -c \"import benepar; benepar.download('{model}')\""
            ) from error
        except (OSError, ValueError, AttributeError, RuntimeError, pickle.UnpicklingError) as error:
            raise UserError(f"benepar cannot load {model}: {first_line(error)}") from error
        weights = self._parser._parser.state_dict().values()
        self.hash = fingerprint(*(fingerprint(each.cpu().numpy().tobytes()) for each in weights))
        # Models on characters have no subwords.
        self._tokenizer = getattr(self._parser._parser.retokenizer, "tokenizer", None)
        self._lock = threading.Lock()  # benepar switches its model's mode as it parses

    def fits(self, sentence: Sentence) -> bool:
        if self._tokenizer is None or len(sentence) > MAX_WORDS:
            return len(sentence) <= MAX_WORDS
        with self._lock:
            words = zip(self._readable(sentence), sentence.space_after, strict=True)
            subwords = self._count_subwords("".join(word + " " * space for word, space in words))
        return subwords + SPECIAL_TOKENS <= min(self._tokenizer.model_max_length, 512)

    def parse(self, sentences: Sequence[Sentence]) -> list[set[Span]]:
        order = sorted(range(len(sentences)), key=lambda index: len(sentences[index]))
        with self._lock:
            inputs = [
                benepar.InputSentence(self._readable(sentences[i]), sentences[i].space_after)
                for i in order
            ]
            trees = dict(zip(order, self._parser.parse_sents(inputs), strict=True))
        return [phrases_of(trees[index]) for index in range(len(sentences))]

    def _readable(self, sentence: Sentence) -> list[str]:
        """The words, with * for any that has no subwords. benepar would fail on those."""
        if self._tokenizer is None:
            return sentence.words
        return [word if self._count_subwords(word) else "*" for word in sentence.words]

    def _count_subwords(self, text: str) -> int:
        assert self._tokenizer is not None
        return len(self._tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])


def phrases_of(tree: Tree, start: int = 0) -> set[Span]:
    """The constituents of two or more words."""
    if (length := len(tree.leaves())) < 2:
        return set()
    spans = {(start, start + length)}
    for child in tree:
        spans |= phrases_of(child, start)
        start += len(child.leaves())
    return spans
