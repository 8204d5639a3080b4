"""What the user is told of a corpus before any work, so that a misread is seen at once."""

import re
from collections.abc import Iterable, Iterator

from ..common.progress import note
from .files.cells import repeats
from .files.table import peek
from .rows import Row

SHOWN = 100  # characters
MOST = 0.9  # of the texts

_USUAL = "pos|neg|positive|negative|neutral|good|bad|spam|ham|true|false"
_CLASS_INSIDE = {  # where a class may stand in a line, and what settles it
    rf"^([-+]?\d\d?(?:\.\d)?|[A-Z]{{2,}}[\w:-]*|{_USUAL}|[a-z][\w/-]*(?= [A-Z])) ": (
        "give --format class-first"
    ),
    r"^\"?([\w/-]+)\"?[,;|](?=[^\s\d])": "give --format csv",
    r"[,;|](?<!\d,)([\w/-]+)$": "give --format csv",
    r" ([-+]?\d)$": "put a tab before it",
}


def previewed(rows: Iterable[Row], is_settled: bool = False) -> Iterator[Row]:
    """The same rows. `is_settled` says that the user has chosen what belongs to a text."""
    head, rows = peek(rows)
    if texts := [row for row in head if row.text]:
        first = texts[0]
        named = "with no class" if first.label is None else f"of class {quoted(first.label)}"
        note(f"First text, {named}: {quoted(first.text)}")
        if classed := [row for row in texts if row.label is not None]:
            _warn_of_own_class(classed)
        elif not is_settled:
            _warn_of_unread_class([row.text for row in texts])
    yield from rows


def quoted(text: str) -> str:
    return f'"{text}"' if len(text) <= SHOWN else f'"{text[:SHOWN]}…"'


def _warn_of_own_class(rows: list[Row]) -> None:
    def has_class(row: Row) -> bool:
        label, start, end = re.escape(row.label or ""), row.text[:SHOWN], row.text[-SHOWN:]
        return bool(re.match(rf"{label}\b", start) or re.search(rf"\b{label}$", end))

    if len(rows) > 1 and sum(map(has_class, rows)) >= MOST * len(rows):
        note(
            "Warning: the texts begin or end with their own classes, so a model can read the "
            "answer. Check --text-column, or remove them with --preprocess."
        )


def _warn_of_unread_class(texts: list[str]) -> None:
    for pattern, remedy in _CLASS_INSIDE.items():
        found = [match[1] for text in texts if (match := re.search(pattern, text))]
        if len(found) >= MOST * len(texts) and repeats(found):
            examples = " or ".join(map(quoted, list(dict.fromkeys(found))[:3]))
            note(
                f"Warning: the texts {'begin' if pattern[0] == '^' else 'end'} with {examples}, "
                f"which a model reads as text. If that is a class, {remedy}. "
                "If it is text, naming the --format ends this warning."
            )
            return
