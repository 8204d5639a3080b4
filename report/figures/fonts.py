"""Users' text in a chart: what is drawn for it, and in which fonts."""

from contextlib import suppress
from functools import cache

import regex
from matplotlib.font_manager import FontProperties, findSystemFonts, fontManager, get_font

from ...common.terminal import printable

FONT = "DejaVu Sans"  # it comes with matplotlib
LONGEST = 40  # characters of a label
# In SQL, a concept's name. A morpheme and a word may be the same string.
CONCEPT = "if(kind = 'morpheme', concept || ' (morpheme)', concept)"

_VISIBLE = str.maketrans("\n\t\ufffe\uffff", "↵⇥\ufffd\ufffd")  # XML cannot hold the last two


def label(value: object) -> str:
    """The value as typed, on one line. A long one is cut between two whole characters."""
    text = "" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
    characters = regex.findall(r"\X", printable(text).translate(_VISIBLE))
    return "".join(characters if len(characters) <= LONGEST else [*characters[: LONGEST - 1], "…"])


def fonts_for(text: str) -> tuple[list[str], set[str]]:
    """The installed fonts needed to draw a text, and the characters that no font has."""
    missing = set(regex.sub(r"[\s\p{Cc}\p{Default_Ignorable_Code_Point}]", "", text))
    fonts = [FONT]
    missing -= _characters_of(FONT)
    for family in _families() if missing else ():
        if found := missing & _characters_of(family):
            fonts.append(family)
            if not (missing := missing - found):
                break
    return fonts, missing


@cache
def _families() -> list[str]:
    """The installed font families, sans-serif first. Last Resort has only placeholders."""
    # Matplotlib keeps the list that it made on its first use, and so misses fonts installed since.
    for path in sorted(set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}):
        with suppress(OSError, RuntimeError):  # damaged, or made of bitmaps as colour emoji are
            fontManager.addfont(path)
    names = {
        font.name
        for font in fontManager.ttflist
        if (font.weight, font.style) == (400, "normal") and "Last Resort" not in font.name
    }
    return sorted(names, key=lambda name: ("Sans" not in name, name))


@cache
def _characters_of(family: str) -> frozenset[str]:
    path = fontManager.findfont(FontProperties(family=[family]))
    return frozenset(map(chr, get_font(path).get_charmap()))
