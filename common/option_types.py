"""The marks that an option's annotation can carry, and the annotations that many options share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Any, Literal

from .files import PathLike
from .unit_lists import UnitList

INT32, INT64, INT128 = 2**31 - 1, 2**63 - 1, 2**127 - 1  # DuckDB computes with no larger


@dataclass(frozen=True)
class Range:
    """The numbers that an option takes. Infinity is one of them only with `at_most=math.inf`."""

    at_least: float | None = None
    at_most: float | None = None
    above: float | None = None
    below: float | None = None

    def unmet_by(self, number: Any, whole: bool) -> str | None:
        """What the number must be, if it is not."""
        if not isinstance(number, Real) or number != number:
            return "a number"
        if self.at_least is not None and number < self.at_least:
            return f"at least {self.at_least:,}"
        if self.above is not None and number <= self.above:
            return f"above {self.above:,}"
        if self.at_most is not None and not number <= self.at_most:
            return f"at most {self.at_most:,}"
        if self.below is not None and not number < self.below:
            return f"below {self.below:,}"
        if number in (math.inf, -math.inf):
            return None if whole or self.at_most == math.inf else "finite"
        return "a whole number" if whole and number % 1 else None


@dataclass(frozen=True)
class Spelling:
    """How the command line takes an option, where its type does not say."""

    metavar: str | None = None
    # --flag A, --flag A,B, --flag A --flag B, --flag A B C, or --flag A B
    values: Literal["one", "commas", "repeated", "several", "two"] = "one"
    python_only: bool = False


@dataclass(frozen=True)
class Default:
    """The default of a field of `Flags`, which is otherwise None."""

    value: Any


Count = Annotated[int, Range(1, INT128)]
Cap = Annotated[int, Range(1)]  # a limit that is only compared with, and so may be of any size
Integer = Annotated[int, Range(-INT128 - 1, 2**128 - 1)]
Seed = Annotated[int, Range(0, 2**128 - 1)]
Share = Annotated[float, Range(above=0, below=1), Spelling("SHARE")]
Switch = Annotated[bool, Default(False)]  # in `Flags`
File = Annotated[PathLike, Spelling("FILE")]
Folder = Annotated[PathLike, Spelling("DIR")]
DictionaryPath = Annotated[PathLike, Spelling("[NAME=]PATH")]
Names = Annotated[str | Sequence[str], Spelling("NAME,...")]
Units = Annotated[UnitList, Spelling("LAYER:UNIT,...")]
Texts = Annotated[str | Sequence[str], Spelling("TEXT", "repeated")]
