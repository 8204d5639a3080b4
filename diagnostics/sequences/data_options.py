"""The options with which `states` and `probe` read their data."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Self

from ...common import UserError
from ...common.progress import note
from ...text.annotations import Annotated, Annotations, Wanted, paths_of, read_annotated
from ...text.files.columns import Column
from ...text.flags import PairFlags
from ...text.preview import quoted
from ..diagnosis import Data
from ..flags import SequenceFlags
from .verbs import read_agreement


@dataclass(frozen=True)
class Reading:
    wanted: Wanted
    agreement: bool
    format: str | None
    limit: int | None
    files: PairFlags

    def __post_init__(self) -> None:
        if self.agreement and (self.format or self.wanted not in (Wanted(), Wanted(targets=None))):
            raise UserError("--agreement finds its own columns. Leave out the options for them.")

    @classmethod
    def from_flags(cls, flags: SequenceFlags, targets: tuple[Column, ...] | None) -> Self:
        wanted = Wanted(flags["text_column"], targets, flags["group_column"], flags["align_column"])
        return cls(wanted, flags["agreement"], flags["format"], flags["limit"], flags)

    @property
    def aligned(self) -> bool:
        return self.agreement or self.wanted.anchor is not None

    def read(self, data: Annotations) -> list[Annotated]:
        if self.agreement:
            return read_agreement(data, self.limit, self.files)
        limit = min(self.limit or sys.maxsize, sys.maxsize)
        rows = read_annotated(data, self.wanted, self.format, self.files["encoding"])
        if not (items := list(islice(rows, limit))):
            raise UserError("The data holds no text. Is --text-column right?")
        note(f"First text: {quoted(items[0].text)}")
        return items


def source_of(data: Annotations) -> Data:
    return paths_of(data) or "table"


def check_steps(steps: Sequence[int] | None) -> tuple[int, int] | None:
    if steps is None:
        return None
    if len(steps) != 2 or steps[0] > steps[1]:
        raise UserError("--steps takes the first step and then the last, such as -1 6.")
    return steps[0], steps[1]
