"""Units that a user has named with their layers, as in block3:17,block3:40."""

import re
from collections.abc import Mapping, Sequence

from .errors import UserError

UnitList = str | Sequence[str | tuple[str, int]]
"""Such as "block3:17,block2:4", ["block3:17", "block2:4"] or [("block3", 17), ("block2", 4)]."""


def parse_units(given: UnitList, flag: str = "--units") -> dict[str, list[int]]:
    """Each layer's units, once each and in order."""
    found: dict[str, set[int]] = {}
    for part in (given.split(",") if isinstance(given, str) else given) or [""]:
        text = part if isinstance(part, str) else ":".join(map(str, part))
        if not (match := re.fullmatch(r"(.+):\s*(-?[0-9]{1,9})\s*", text)):
            raise UserError(f"{flag} takes units with their layers, as in block3:17,block2:4.")
        found.setdefault(match[1].strip(), set()).add(int(match[2]))
    return {layer: sorted(units) for layer, units in found.items()}


def units_of(sizes: Mapping[str, int], units: str | None) -> dict[str, Sequence[int]]:
    """Each of these layers' units: those that `units` names, or all if that is None."""
    named = parse_units(units) if units else {}
    return {layer: named.get(layer, range(size)) for layer, size in sizes.items()}
