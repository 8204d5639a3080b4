"""A labelled corpus as arrays, for training and scoring classifiers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ...common import UserError
from ...common.arrays import Integers
from ...common.files import PathLike
from ...common.progress import note_left_out
from ...text.files.lines import read_names
from ...text.rows import Row
from ..training import hold_out


@dataclass(frozen=True)
class Labelled:
    texts: list[str]
    labels: list[str]

    @classmethod
    def from_rows(cls, rows: Iterable[Row]) -> "Labelled":
        """Keep the distinct texts that have a label, and say what was left out."""
        kept: dict[str, str] = {}
        left_out: Counter[str] = Counter()
        for row in rows:
            if not row.text:
                left_out["empty"] += 1
            elif row.label is None:
                left_out["unlabelled"] += 1
            elif row.text in kept:
                left_out["repeated"] += 1
            else:
                kept[row.text] = row.label
        if not kept:
            raise UserError("No row has both a text and a label. Name it with --label-column.")
        note_left_out("rows", left_out)
        return cls(list(kept), list(kept.values()))

    def distinct_labels(self) -> list[str]:
        """The distinct labels, sorted as numbers if all are integers, and otherwise as text."""
        labels = sorted(set(self.labels))
        numbers = all(label.removeprefix("-").isdecimal() for label in labels)
        return sorted(labels, key=int) if numbers else labels

    def targets(self, labels: Sequence[str]) -> Integers:
        """Each text's class, as an index into `labels`."""
        if unseen := sorted(set(self.labels) - set(labels)):
            raise UserError(f'The label "{unseen[0]}" does not occur in the training corpus.')
        index = {label: position for position, label in enumerate(labels)}
        return np.array([index[label] for label in self.labels])

    def split(self, share: float, seed: int) -> tuple["Labelled", "Labelled"]:
        """The texts that remain, and a random `share` of them (at least one) that is held out."""
        rest, held_out = (
            Labelled([self.texts[i] for i in part], [self.labels[i] for i in part])
            for part in hold_out(len(self.texts), share, seed)
        )
        return rest, held_out


def read_class_names(path: PathLike, labels: Sequence[str], encoding: str | None) -> list[str]:
    names = read_names(path, encoding)
    if len(names) != len(labels):
        raise UserError(f"{path} names {len(names)} classes, but the corpus has {len(labels)}.")
    return names
