"""A tokenizer of the `tokenizers` library."""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import tokenizers

from ...common.arrays import Integers
from .characters import PADDING
from .tokens import Tokenizer, Tokens, lengths_of

MARKER = re.compile(r"<.+>|\[.+\]")  # such as <s> or [CLS]


class SubwordTokenizer(Tokenizer):
    """`definition` is the content of a tokenizer.json. Its padding and truncation are ignored.

    `named_ids` has the ids of "bos" and "eos", where they are known. They are not stored.
    """

    def __init__(
        self, definition: dict[str, Any], named_ids: Mapping[str, int | None] | None = None
    ) -> None:
        self._definition, self.named_ids = definition, named_ids or {}
        self._tokenizer = tokenizers.Tokenizer.from_str(json.dumps(definition))
        vocabulary = self._tokenizer.get_vocab()
        self.size = max(vocabulary.values()) + 1
        self.padding = (self._tokenizer.padding or {}).get(
            "pad_id", vocabulary.get("[PAD]", vocabulary.get("<pad>", PADDING))
        )
        model = definition["model"]
        self.unknown = model.get("unk_id", vocabulary.get(model.get("unk_token")))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        normalizer = self._tokenizer.normalizer
        self._lowercase = normalizer is not None and "a" in normalizer.normalize_str("A")

        framed = self._tokenizer.encode(f"a {max(vocabulary)}")  # any text that gives a token
        own = [index for index, text in enumerate(framed.sequence_ids) if text is not None]
        self.prefix, self.suffix = tuple(framed.ids[: own[0]]), tuple(framed.ids[own[-1] + 1 :])

    def is_text(self, token: int) -> bool:
        """Whether an id stands for a piece of ordinary text, as opposed to a special token."""
        piece = self._tokenizer.decode([token], skip_special_tokens=True)
        return bool(piece) and not MARKER.fullmatch(piece)

    def fold(self, text: str) -> str:
        return text.lower() if self._lowercase else text

    def encode(self, texts: Sequence[str], limit: int) -> Tokens:
        encodings = self._tokenizer.encode_batch(list(texts), add_special_tokens=False)
        ids = [encoding.ids[:limit] for encoding in encodings]
        seen = [
            encoding.offsets[limit - 1][1] if len(encoding) > limit else len(text)
            for text, encoding in zip(texts, encodings, strict=True)
        ]
        flat = np.fromiter(chain.from_iterable(ids), np.int64)
        return Tokens(flat, lengths_of(ids), np.array(seen, np.int64))

    def spans(self, text: str, limit: int) -> Integers:
        offsets = self._tokenizer.encode(text, add_special_tokens=False).offsets
        return np.array(offsets[:limit], np.int64).reshape(-1, 2)

    def to_json(self) -> dict[str, Any]:
        return {"kind": "tokenizer.json", "definition": self._definition}
