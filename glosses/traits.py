"""What can be said of a token by itself: its spelling, parts, classes and shape."""

import re
from functools import cache
from itertools import repeat

from .classes import Classes
from .sites import Token

Trait = tuple[str, str]  # its kind, and a string

EXACT = "exact"  # the token as it is spelled
FORM = "form"  # the token in any case, with or without a space before it
STARTS, ENDS, CONTAINS = PARTS = "starting with", "ending in", "containing"
CLASS = "class"
SHAPE = "shape"

LONGEST_END = 6  # characters of a prefix or suffix
LONGEST_INSIDE = 4
LONGEST_SEARCHED = 40  # of a token, for the parts inside it
SHORT, LONG = 3, 9  # letters of a word

_BYTE = re.compile(r"<0x[0-9A-F]{2}>")  # as a tokenizer spells a part of a character
_SPECIAL = re.compile(r" ?[<\[]\w+[>\]]")  # such as [UNK]


def form_of(spelling: str) -> str:
    return spelling.strip().lower() or spelling


def traits_of(token: Token, classes: Classes) -> list[Trait]:
    """Each of them once. A spelling that is not the text's own letters has no parts."""
    form = form_of(token.spelling)
    is_text = not (_BYTE.search(token.spelling) or _SPECIAL.fullmatch(token.spelling))
    ends, insides = _slices(min(len(form), LONGEST_SEARCHED) if is_text else 0)
    return [
        (EXACT, token.spelling),
        (FORM, form),
        *[(STARTS, form[:length]) for length in ends],
        *[(ENDS, form[-length:]) for length in ends],
        *zip(repeat(CONTAINS), dict.fromkeys(map(form.__getitem__, insides))),
        *zip(repeat(CLASS), classes.get(token.spelling, ())),
        *zip(repeat(SHAPE), _shapes_of(token)),
    ]


@cache
def _slices(length: int) -> tuple[range, list[slice]]:
    """For a token of this length: the lengths of its prefixes, and the parts inside it."""
    sizes = range(1, LONGEST_INSIDE + 1)
    insides = [slice(at, at + size) for size in sizes for at in range(length - size + 1)]
    return range(1, min(length, LONGEST_END) + 1), insides


def _shapes_of(token: Token) -> list[str]:
    if _BYTE.search(word := token.spelling.strip()):
        return ["part of a character", "a token beyond ASCII"]
    if _SPECIAL.fullmatch(word):
        return []
    letters = len(word) if word.isalpha() and not token.continues else 0
    holds = {
        "a number": word.isdecimal(),
        "a number of 4 digits": word.isdecimal() and len(word) == 4,
        "punctuation": bool(word) and not any(map(str.isalnum, word)),
        "a capitalised word": word[:1].isupper(),
        "a word in capitals": word.isupper() and len(word) > 1,
        "a later piece of a word": token.continues,
        "a short word": 0 < letters <= SHORT,
        "a long word": letters >= LONG,
        "a token beyond ASCII": not word.isascii(),
    }
    return [shape for shape, true in holds.items() if true]
