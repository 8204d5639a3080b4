"""The one tokenizer method of transformers 4 that benepar calls, and transformers 5 dropped."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from transformers import PreTrainedTokenizerFast

from .loader import read_tokenizer


@contextmanager
def tokenizers_for_benepar() -> Iterator[None]:
    """Build a benepar parser inside this. It needs nothing more once it is built."""
    name = "build_inputs_with_special_tokens"
    with patch.object(PreTrainedTokenizerFast, name, _with_special_tokens, create=True):
        yield


def _with_special_tokens(tokenizer: Any, ids: list[int]) -> list[int]:
    own = read_tokenizer(tokenizer)
    return [*own.prefix, *ids, *own.suffix]
