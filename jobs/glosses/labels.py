"""Labels from any tool: reading a file of them, and finding the sites at which they hold."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...common import UserError
from ...common.errors import require_unit
from ...common.files import PathLike
from ...concepts.matcher import Matcher
from ...glosses.sites import Sites
from ...serving.model import Model
from ...text.files.cells import plain_label
from ...text.files.paths import as_path
from ..audit.cues import Cue
from ..audit.own_concepts import checked_regex, named_rows

COLUMNS = ("layer", "unit", "label", "string", "regex")


class Label(NamedTuple):
    """It holds at the sites that any match of its strings or regular expressions overlaps."""

    strings: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()  # of each string, as for a concept: a morpheme may be inside a word
    regexes: tuple[str, ...] = ()


class UnitLabel(NamedTuple):
    layer: str
    unit: int
    name: str
    label: Label


def read_labels(file: PathLike, model: Model, encoding: str | None = None) -> list[UnitLabel]:
    """A table of `layer`, `unit` and `label`, which may also have `string` and `regex`.

    A row with neither of those has its label as its string. Rows of one unit that have the same
    label are one label, which holds where any of them does.
    """
    found: dict[tuple[str, int, str], tuple[list[str], list[str]]] = {}
    rows = named_rows(as_path(file), COLUMNS, _require_header, encoding)
    for where, layer, unit, name, string, regex in rows:
        if not (name or string or regex):
            raise UserError(f"{where}: the label is empty.")
        key = layer, _unit_of(layer, unit, model, where), name or string or regex
        strings, regexes = found.setdefault(key, ([], []))
        strings += [string or name] if string or not regex else []
        regexes += [checked_regex(regex, where)] if regex else []
    if not found:
        raise UserError(f"{file} holds no label.")
    return [
        UnitLabel(*key, Label(tuple(strings), ("phrase",) * len(strings), tuple(regexes)))
        for key, (strings, regexes) in found.items()
    ]


def _require_header(path: Path, names: set[str]) -> None:
    if not (names >= {"layer", "unit"} and names & {"label", "string", "regex"}):
        raise UserError(f'{path} needs a header with "layer", "unit" and "label".')


def _unit_of(layer: str, unit: str, model: Model, where: str) -> int:
    try:
        [chosen] = model.select_layers([layer])
        number = plain_label(unit)
        if not (number.isascii() and number.isdecimal() and len(number) < 10):
            raise UserError(f'A unit is a number from 0, not "{unit:.40}".')
        require_unit(layer, int(number), chosen.units)
    except UserError as error:
        raise UserError(f"{where}: {error}") from error
    return int(number)


def label_matrix(
    labels: Sequence[Label], texts: Sequence[str], sites: Sites, model: Model
) -> sparse.csr_array:
    """[sites, labels]: 1 where a label holds. Case counts only if it does to the model."""
    tokenizer = model.tokenizer
    owners = np.arange(len(labels)).repeat([len(label.strings) for label in labels])
    strings = [tokenizer.fold(string) for label in labels for string in label.strings]
    matcher = Matcher(strings, [kind for label in labels for kind in label.kinds], tokenizer)
    cues = {n: Cue([], list(x.regexes), tokenizer.fold) for n, x in enumerate(labels) if x.regexes}
    rows, columns = [], []
    for index, text in enumerate(texts):
        found = [(owners[string], *span) for string, *span in matcher.locate(text, tokenizer.fold)]
        found += [(n, *span) for n, cue in cues.items() for span in cue.regex_matches(text)]
        label, start, stop = np.array(found, np.int64).reshape(-1, 3).T
        spans = sites.spans[sites.edges[index] : sites.edges[index + 1]]
        first = np.searchsorted(spans[:, 1], start, side="right")
        count = (np.searchsorted(spans[:, 0], stop) - first).clip(0)
        within = np.arange(count.sum()) - (count.cumsum() - count).repeat(count)
        rows.append(sites.edges[index] + first.repeat(count) + within)
        columns.append(label.repeat(count))
    cells = np.concatenate(rows), np.concatenate(columns)
    holds = sparse.csr_array((np.ones(len(cells[0]), bool), cells), shape=(len(sites), len(labels)))
    return holds.astype(np.float32)
