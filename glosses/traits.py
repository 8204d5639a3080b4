"""What can be said of a token by itself: its spelling, parts, classes and shape."""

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


def form_of(spelling: str) -> str:
    return spelling.strip().lower() or spelling


def traits_of(token: Token, classes: Classes) -> list[Trait]:
    """Each of them once."""
    form = form_of(token.spelling)
    ends = range(1, min(len(form), LONGEST_END) + 1)
    inside = dict.fromkeys(
        form[start : start + length]
        for length in range(1, LONGEST_INSIDE + 1)
        for start in range(min(len(form), LONGEST_SEARCHED) - length + 1)
    )
    return [
        (EXACT, token.spelling),
        (FORM, form),
        *((STARTS, form[:length]) for length in ends),
        *((ENDS, form[-length:]) for length in ends),
        *((CONTAINS, part) for part in inside),
        *((CLASS, name) for name in classes.get(token.spelling, ())),
        *((SHAPE, shape) for shape in _shapes_of(token)),
    ]


def _shapes_of(token: Token) -> list[str]:
    word = token.spelling.strip()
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
