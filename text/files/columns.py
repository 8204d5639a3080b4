"""Which columns of a table hold the text, the label, the id and the split."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...common import UserError
from ...common.options import listed
from .cells import is_class, is_numeric, is_prose, plain_name, repeats, values_at
from .table import filled

Column = str | int  # a name, or a number from 1

TEXT_NAMES = (
    *("text", "sentence", "content", "body", "review", "description"),
    *("abstract", "comment", "message", "document", "tweet"),
)
LABEL_NAMES = ("label", "class", "class index", "category", "sentiment")


@dataclass(frozen=True)
class Columns:
    """The columns that the user asked for."""

    text: tuple[Column, ...] = ()
    label: Column | None = None
    key: Column | None = None
    split: Column | None = None
    lists: bool = False  # whether a cell may be a list, with an item for each word

    @classmethod
    def from_options(
        cls,
        text: Column | Sequence[Column] | None,
        label: Column | None,
        key: Column | None = None,
        split: Column | None = None,
    ) -> "Columns":
        return cls(tuple(listed(text)), label, key, split)

    @property
    def given(self) -> list[Column]:
        return [each for each in (*self.text, self.label, self.key, self.split) if each is not None]

    def asks_for(self, name: str) -> bool:
        """Whether the user named this column, or a field inside it."""
        return any(plain_name(f"{each}.").startswith(plain_name(f"{name}.")) for each in self.given)


@dataclass(frozen=True)
class Layout:
    """The columns taken from one file, counted from 0."""

    width: int
    text: list[int]
    label: int | None
    key: int | None
    split: int | None

    def describe(self, names: list[str] | None) -> str:
        def column(index: int) -> str:
            return f'"{names[index].strip()}"' if names else f"column {index + 1}"

        parts = ["text from " + " + ".join(map(column, self.text))]
        parts += ["no label" if self.label is None else f"label from {column(self.label)}"]
        parts += [] if self.key is None else [f"id from {column(self.key)}"]
        parts += [] if self.split is None else [f"split from {column(self.split)}"]
        return ", ".join(parts)


def choose_layout(
    source: str, names: list[str] | None, rows: list[list[Any]], columns: Columns
) -> Layout:
    """Find the columns asked for, and recognise the others from `names` and the first `rows`."""
    widths = [len(row) for row in rows if filled(row)] or [1]
    width = len(names) if names else max(widths, key=widths.count)
    values = [values_at(rows, index) for index in range(width)]
    plain = [plain_name(name) for name in names or []]
    listing = ", ".join(f'"{name}"' for name in names) if names else f"1 to {width}, with no header"

    def find(column: Column) -> int:
        if isinstance(column, str) and plain_name(column) in plain:
            return (
                names.index(column)
                if names and column in names
                else plain.index(plain_name(column))
            )
        if str(column).isdecimal() and 1 <= int(column) <= width:
            return int(column) - 1
        raise UserError(f'{source} has no column "{column}". Its columns are {listing}.')

    text = [find(column) for column in columns.text]
    others = columns.label, columns.key, columns.split
    label, key, split = (None if asked is None else find(asked) for asked in others)
    free = [index for index in range(width) if index not in (*text, label, key, split)]
    # A nested field, such as data.text, goes by its own name only if no column above it has text.
    outer = (may_be_text(name, values[i]) for i, name in enumerate(plain) if "." not in name)
    own = plain if any(outer) else [name.rpartition(".")[2] for name in plain]
    numbered = not names and width > 1 and is_numeric(values[0])
    class_first = numbered and not _is_row_number(values[0])

    if label is None and names:
        named = (index for name in LABEL_NAMES for index in free if own[index] == name)
        label = next(named, None)
    elif label is None and class_first and 0 in free:
        label = 0
    free = [index for index in free if index != label and not (numbered and index == 0)]

    if not text and class_first and not any(values[3:]):  # class,text or class,title,text
        text = [index for index in free if index < 3]
    if not text:
        named_text = [index for index in free if own and own[index] in TEXT_NAMES]
        text = (
            [index for index in named_text if own[index] == "text"]
            or named_text
            or [index for index in free if is_prose(values[index])]
            or [i for i in free if len(free) == 1 and (width == 1 or not is_numeric(values[i]))]
            or [i for i in free if not names and len(free) == 2 and not repeats(values[i])]
        )
        if len(text) != 1:
            raise UserError(
                f"Cannot tell which column of {source} holds the text. Its columns are {listing}. "
                "Choose with --text-column, or give --format text if each line is one text."
            )
    if label is None and not names and not columns.text:
        classes = [index for index in free if index not in text and is_class(values[index])]
        label = classes[0] if classes in ([0], [width - 1]) else None
    return Layout(width, text, label, key, split)


def may_be_text(name: str, values: list[str]) -> bool:
    return bool(values) and (plain_name(name) in TEXT_NAMES or is_prose(values))


def _is_row_number(values: list[str]) -> bool:
    return len(values) > 20 and len(set(values)) == len(values)
