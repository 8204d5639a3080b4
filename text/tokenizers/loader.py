"""Loading a tokenizer from a Hugging Face tokenizer, a word list or a file."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tokenizers

from ...common import UserError
from ...common.errors import first_line
from ..files.documents import read_json
from ..files.lines import read_lines
from .subwords import SubwordTokenizer
from .tokens import Tokenizer
from .words import word_tokenizer


def read_tokenizer(given: Any, lowercase: bool = False, encoding: str | None = None) -> Tokenizer:
    """From a Hugging Face tokenizer, a list or dict of words, or the file of any of them."""
    if isinstance(given, str | os.PathLike):
        given = _read_file(Path(given), encoding)
    if isinstance(given, Sequence):
        given = {word: token for token, word in enumerate(given)}
    if isinstance(given, Mapping):
        return word_tokenizer(given, lowercase)
    if lowercase:
        raise UserError(
            "This tokenizer handles upper and lower case itself. Leave out --lowercase."
        )
    if isinstance(given, Tokenizer):
        return given
    backend = getattr(given, "backend_tokenizer", given)
    if not hasattr(backend, "to_str"):
        raise UserError(
            f"A {type(given).__name__} cannot be stored as a tokenizer. Give a fast Hugging "
            "Face tokenizer, or a list or dict of words."
        )
    named_ids = {mark: getattr(given, f"{mark}_token_id", None) for mark in ("bos", "eos")}
    return SubwordTokenizer(json.loads(backend.to_str()), named_ids)


def _read_file(path: Path, encoding: str | None) -> Any:
    if path.is_dir():
        path /= "tokenizer.json"
    if path.suffix.lower() != ".json":
        return _words(list(read_lines(path, encoding)), path)
    if not _is_definition(content := read_json(path)):
        return content or []
    try:
        return tokenizers.Tokenizer.from_str(json.dumps(content))
    except Exception as error:  # the library raises no narrower type
        raise UserError(f"{path} cannot be read as a tokenizer: {first_line(error)}") from error


def _is_definition(content: Any) -> bool:
    return isinstance(content, dict) and isinstance(content.get("model"), dict)


def _words(lines: list[str], path: Path) -> list[str]:
    """The words of a vocabulary file. Ids are line numbers, so each line must be one word."""
    words = [" " if line.strip("\r\n") == " " else line.strip(" \t\r\n") for line in lines]
    while words and not words[-1]:
        words.pop()
    for number, word in enumerate(words, 1):
        if word != " " and (not word or " " in word or "\t" in word):
            raise UserError(
                f'Line {number} of {path} is not one word: "{word:.40}". '
                "Give a word a line, in order of id, or a JSON list."
            )
    return words
