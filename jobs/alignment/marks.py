"""Where concepts stand in a text, found from a run alone, by the rule that its job used."""

import json
from collections.abc import Sequence
from functools import cached_property

from ...analysis import Run
from ...concepts.candidates import MORPHEME
from ...concepts.matcher import Matcher
from ...text.tokenizers import Tokenizer, tokenizer_from_json


class Marker:
    def __init__(self, run: Run) -> None:
        self._fold, self._definition = run.fold, None
        if run.settings.get("matching"):
            self._definition = run.sql("FROM _tokenizer")["definition"][0]

    def locate(
        self, concepts: Sequence[str], kinds: Sequence[str], text: str
    ) -> list[tuple[int, int, int]]:
        """(concept, start, end) for each match. Each line of `text` counts as a text of its own."""
        tokenizer = self._tokenizer if MORPHEME in kinds else None
        return Matcher(concepts, kinds, tokenizer).locate(text, self._fold)

    @cached_property
    def _tokenizer(self) -> Tokenizer | None:
        if self._definition is None:
            return None
        return tokenizer_from_json(json.loads(self._definition.as_py()))
