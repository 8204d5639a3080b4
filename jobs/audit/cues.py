"""Where cues occur. A cue is a mined string, or a concept of the user's."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import re2

from ...concepts.matcher import Matcher
from ...concepts.words import Span
from ...serving.inference import Inference
from ...text.tokenizers import Tokenizer
from ..tasks import cpu_only

Fold = Callable[[str], str]  # from a text to the text as the model sees it


def compile_regex(pattern: str, ignore_case: bool = False) -> Any:
    """RE2 searches in linear time, whatever the pattern."""
    options = re2.Options()
    options.log_errors, options.case_sensitive = False, not ignore_case
    return re2.compile(pattern, options)


class Cue:
    """Its strings count as whole words, and case counts only if it does to the model."""

    def __init__(self, strings: list[str], regexes: list[str], fold: Fold) -> None:
        self.strings, self._fold, self._matcher = strings, fold, _matcher(strings, fold)
        self._regexes = [compile_regex(each, fold("A") == "a") for each in regexes]

    def find(self, text: str) -> list[Span]:
        """Every match, in order. They may overlap."""
        spans = [(start, end) for _, start, end in self._matcher.locate(text, self._fold)]
        return sorted(spans + self.regex_matches(text), key=lambda span: (span[0], -span[1]))

    def regex_matches(self, text: str) -> list[Span]:
        spans = (match.span() for each in self._regexes for match in each.finditer(text))
        return [(start, end) for start, end in spans if text[start:end].strip()]


def cues_by_id(cues: pa.Table, tokenizer: Tokenizer) -> dict[int, Cue]:
    return {
        row["cue_id"]: Cue(row["strings"], row["regexes"], tokenizer.fold)
        for row in cues.to_pylist()
    }


@cpu_only
def locate(inference: Inference, shard: pa.Table, *, cues: pa.Table) -> pa.Table:
    """Which of the cues each text contains."""
    tokenizer, texts = inference.model.tokenizer, shard["text"].to_pylist()
    strings = cues["strings"].combine_chunks()
    matcher = _matcher(strings.flatten().to_pylist(), tokenizer.fold)
    string, text = matcher.occurrences(list(map(tokenizer.fold, texts)))
    found = np.zeros((len(cues), len(texts)), bool)
    found[strings.value_parent_indices().to_numpy()[string], text] = True
    for index, regexes in enumerate(cues["regexes"].to_pylist()):
        if regexes:
            matches = Cue([], regexes, tokenizer.fold).regex_matches
            found[index] |= [bool(matches(each)) for each in texts]
    cue, text = np.nonzero(found)
    return pa.table({"cue_id": cues["cue_id"].take(cue), "text_id": shard["text_id"].take(text)})


def _matcher(strings: list[str], fold: Fold) -> Matcher:
    return Matcher(list(map(fold, strings)), ["phrase"] * len(strings))
