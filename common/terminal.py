"""Stopping a user's text from controlling the terminal."""

_CONTROLS = [*range(0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_REPLACEMENTS = {code: "\ufffd" for code in _CONTROLS if chr(code) not in "\n\t"}


def printable(text: str) -> str:
    """Replace control characters one for one, so that offsets into the text still hold."""
    return text.translate(_REPLACEMENTS)
