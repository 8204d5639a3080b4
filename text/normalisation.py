"""Text normalisation, applied before any text is stored or compared."""

import re
import unicodedata

_SURROGATE = re.compile("[\ud800-\udfff]")


def normalise(text: str) -> str:
    """NFC, with each run of white space as one space. Half a surrogate pair becomes U+FFFD."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _SURROGATE.sub("\ufffd", text))
    return " ".join(text.split())
