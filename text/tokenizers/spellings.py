"""Each id of a tokenizer as text."""

from .characters import FIRST_CHARACTER, ByteTokenizer, CharacterTokenizer
from .subwords import SubwordTokenizer
from .tokens import Tokenizer


def spellings_of(tokenizer: Tokenizer) -> list[str]:
    """An id that stands for no text is shown as its number, such as <0>."""
    if isinstance(tokenizer, SubwordTokenizer):
        return tokenizer.spellings
    known: dict[int, str] = {}
    if isinstance(tokenizer, CharacterTokenizer):
        known = dict(enumerate(tokenizer.alphabet, FIRST_CHARACTER))
    elif isinstance(tokenizer, ByteTokenizer):
        bytes_ = (chr(byte) if byte < 128 else f"<0x{byte:X}>" for byte in range(256))
        known = dict(enumerate(bytes_, tokenizer.first))
    return [known.get(token, f"<{token}>") for token in range(tokenizer.size)]
