"""A tokenizer of the `tokenizers` library."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import tokenizers
from numpy.typing import NDArray
from tokenizers.pre_tokenizers import ByteLevel

from ...common.arrays import Integers
from .characters import PADDING
from .tokens import Tokenizer, Tokens, lengths_of

MARKER = re.compile(r"<.+>|\[.+\]")  # such as <s> or [CLS]

# A byte-level vocabulary writes a visible byte as itself, and the others as letters from U+0100 on.
_VISIBLE_FIRST = sorted(range(256), key=lambda byte: byte == 32 or not chr(byte).isprintable())
_BYTES = dict(zip(sorted(ByteLevel.alphabet()), _VISIBLE_FIRST, strict=True))
_STRAY_BYTE = re.compile("[\udc80-\udcff]")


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

    @property
    def splits_words(self) -> bool:
        return bool(self._definition["model"].get("type") != "WordLevel")

    def has_piece(self, text: str) -> bool:
        """Whether the text is one token, at the start of a word or inside one."""
        marker = self._definition["model"].get("continuing_subword_prefix") or ""
        if self._tokenizer.token_to_id(marker + text) is not None:
            return True
        forms = self._tokenizer.encode_batch([text, f" {text}"], add_special_tokens=False)
        return any(len(form) == 1 and form.ids != [self.unknown] for form in forms)

    def inside_a_token(self, text: str) -> NDArray[np.bool_]:
        """For each offset from 0 to len(text), whether it divides a token's characters, not
        counting a space at its start. Each line is tokenized as a text of its own."""
        inside, lines, first = np.zeros(len(text) + 1, bool), text.split("\n"), 0
        encodings = self._tokenizer.encode_batch(lines, add_special_tokens=False)
        for line, encoding in zip(lines, encodings, strict=True):
            for start, end in encoding.offsets:
                inside[first + start + line.startswith(" ", start) + 1 : first + end] = True
            first += len(line) + 1
        return inside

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
        return self.ids_and_spans(text, limit)[1]

    def ids_and_spans(self, text: str, limit: int) -> tuple[list[int], Integers]:
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        return encoding.ids[:limit], np.array(encoding.offsets[:limit], np.int64).reshape(-1, 2)

    @cached_property
    def spellings(self) -> list[str]:
        """Each id's text in the middle of a sentence: " the" begins a word, and "ing" does not.

        A byte that is only part of a character is written as in <0xE2>.
        """
        entries = [self._tokenizer.id_to_token(token) or "" for token in range(self.size)]
        if self._tokenizer.decoder is None:
            return entries
        lead = self._tokenizer.encode("a", add_special_tokens=False).ids[:1]
        before = self._tokenizer.decode(lead, skip_special_tokens=False)
        pairs = [[*lead, token] for token in range(self.size)]
        texts = self._tokenizer.decode_batch(pairs, skip_special_tokens=False)
        spelled = (text.removeprefix(before) for text in texts)
        of_bytes = isinstance(self._tokenizer.decoder, tokenizers.decoders.ByteLevel)
        return [
            text if text and "\ufffd" not in text else _spell_bytes(entry) if of_bytes else entry
            for text, entry in zip(spelled, entries, strict=True)
        ]

    def to_json(self) -> dict[str, Any]:
        return {"kind": "tokenizer.json", "definition": self._definition}


def _spell_bytes(entry: str) -> str:
    if not _BYTES.keys() >= set(entry):  # an added token
        return entry
    text = bytes(_BYTES[letter] for letter in entry).decode(errors="surrogateescape")
    return _STRAY_BYTE.sub(lambda byte: f"<0x{ord(byte[0]) - 0xDC00:X}>", text)
