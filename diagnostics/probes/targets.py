"""What a probe is to predict: a class or a number, for each text or for each word."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from ...common import UserError
from ...common.progress import note
from ...text.annotations import Annotated
from ...text.files.cells import is_numeric, plain_label
from ...text.files.columns import LABEL_NAMES
from ...text.normalisation import normalise
from ..sequences.items import WHOLE

MISSING = ("", "_")
MOST_CLASSES = 1000


@dataclass(frozen=True)
class Target:
    name: str
    per_word: bool
    rows: pa.Table  # of `_probe_targets`


def read_target(
    name: str, items: Sequence[Annotated], windows: Sequence[range] | None, kind: str | None
) -> Target:
    """Read a target's values.

    With `windows`, only those words are taken. A value of the whole text is repeated at each.
    """
    per_word = _is_per_word(name, items)
    found: list[tuple[int, int, str]] = []
    for index, item in enumerate(items):
        cell = item.values.get(name, "")
        if per_word and cell:
            values = cell.split() if isinstance(cell, str) else cell
            if len(values) != len(item.words):
                raise UserError(
                    f'{item.source}, line {item.line}: {len(item.words)} words, but "{name}" has '
                    f"{len(values)} values. Give one for each word, and _ where there is none."
                )
            places = range(len(values)) if windows is None else windows[index]
            found += [(index, place, values[place]) for place in places]
        elif isinstance(cell, str):
            found += [(index, p, cell) for p in ([WHOLE] if windows is None else windows[index])]
    plain = {value: plain_label(normalise(value)) for value in {row[2] for row in found}}
    found = [(index, place, plain[value]) for index, place, value in found if value not in MISSING]
    if len(distinct := {value for _, _, value in found}) < 2:
        raise UserError(f'"{name}" has {"one" if distinct else "no"} value, so nothing to predict.')

    labels = len(distinct) == 2 or name.lower() in LABEL_NAMES
    kind = kind or ("numbers" if is_numeric(list(distinct)) and not labels else "classes")
    each = "word" if per_word else "text"
    if kind == "numbers":
        note(f'"{name}": regressing a number for each {each}. To classify, give --kind classes.')
        column = {"value": [number_of(value, name, items[index]) for index, _, value in found]}
    else:
        if len(distinct) > MOST_CLASSES:
            raise UserError(
                f'"{name}" has {len(distinct):,} classes, and a probe takes {MOST_CLASSES:,}. '
                "If they are numbers, give --kind numbers."
            )
        note(f'"{name}": one of {len(distinct):,} classes for each {each}.')
        column = {"class": [value for _, _, value in found]}  # type: ignore[misc]
    item_ids, positions, _ = zip(*found, strict=True)
    keys = {"target": pa.repeat(name, len(found)), "item_id": item_ids, "position": positions}
    return Target(name, per_word, pa.table(keys | column))


def _is_per_word(name: str, items: Sequence[Annotated]) -> bool:
    """Whether a column has a value for each word: as a list, or separated by spaces."""
    fitting = []
    for item in items:
        if isinstance(cell := item.values.get(name, ""), list):
            return True
        if cell and len(item.words) > 1:
            fitting.append(len(cell.split()) == len(item.words))
    return sum(fitting) > len(fitting) / 2


def number_of(value: str, name: str, item: Annotated) -> float:
    try:
        if math.isfinite(number := float(value)):
            return number
    except ValueError:
        pass
    raise UserError(
        f'{item.source}, line {item.line}: "{value}" in "{name}" is not a number such as -1.5. '
        "Fix it, leave it empty, or give --kind classes."
    )
