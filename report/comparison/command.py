"""Comparing runs, and writing the result."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import pyarrow as pa

from ...analysis import open_run
from ...analysis.comparison.tables import FEWEST_TEXTS, Comparison
from ...common import UserError
from ...common.files import PathLike
from ...common.folders import publishing
from ...common.option_types import INT32, Folder, Range, Share
from ...common.options import checked
from ...common.progress import note
from ...common.spreadsheets import save_csv


@checked
def compare(
    runs: Sequence[PathLike],
    out: Folder | None = None,
    *,
    close: Share = 0.8,
    sample: Annotated[int, Range(FEWEST_TEXTS, INT32)] = 10_000,
) -> dict[str, pa.Table]:
    """Compare each run with the next, and return a table for each name.

    Args:
        runs: Two or more run databases, in order.
        out: Write the tables to this folder as CSV, with a page.
        close: The r from which a match counts as close.
        sample: The most texts on which to match units.
    """
    files = _by_name(runs)
    with ExitStack() as stack:
        opened = {name: stack.enter_context(open_run(file)) for name, file in files.items()}
        draft = None
        if out is not None:  # before the work, so that a folder in use is refused at once
            draft = stack.enter_context(publishing(Path(out), "comparison", ["index.html"]))
        comparison = Comparison(opened, sample, close)
        for each in comparison.notes:
            note(each)
        if draft:
            from .page import write_page  # matplotlib takes half a second to import

            for name, table in comparison.tables.items():
                save_csv(table, draft / f"{name}.csv")
            write_page(comparison, draft)
    return comparison.tables


def _by_name(runs: Sequence[PathLike]) -> dict[str, Path]:
    """A run is named after its file, or after its folders if files have one name."""
    files = [] if isinstance(runs, str | os.PathLike) else [Path(each) for each in runs]
    if len(files) < 2:
        raise UserError("Give two or more runs to compare.")
    paths = [file.resolve() for file in files]
    if twice := [file for file in files if paths.count(file.resolve()) > 1]:
        raise UserError(f"{twice[0]} is given twice.")
    names = [file.stem for file in files]
    if len(set(names)) < len(names):
        top = Path(os.path.commonpath([path.parent for path in paths]))
        alike = len({path.name for path in paths}) == 1
        names = [
            str((path.parent if alike and path.parent != top else path).relative_to(top))
            for path in paths
        ]
    return dict(zip(names, files, strict=True))
