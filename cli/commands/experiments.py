"""`unitgloss reproduce`, `depths` and `arithmetic`."""

import shlex
from itertools import groupby
from pathlib import Path
from typing import Any

from ... import experiments
from ...common.progress import note
from ...experiments.encoder_depth import PLOT, TABLE
from ..flags import command
from ..terminal.overview import print_run
from ..terminal.tables import console, grid, plain, table


@command(experiments.reproduce)
def reproduce(**options: Any) -> None:
    findings = experiments.reproduce(**options)
    for name, group in groupby(findings.to_pylist(), lambda row: row["set"]):
        runs = list(group)
        rows = [[figure, *(run[figure] for run in runs)] for figure in findings.column_names[2:]]
        console().print(plain(""), grid([name, *(run["run"] for run in runs)], rows))


@command(experiments.compare_depths)
def depths(out: str, **options: Any) -> None:
    console().print(table(experiments.compare_depths(out=out, **options)))
    note(f"Wrote {Path(out, TABLE)} and {Path(out, PLOT)}.")


@command(experiments.study_arithmetic)
def arithmetic(**options: Any) -> None:
    result = experiments.study_arithmetic(**options)
    print_run(result.db, result.diagnosis)
    note(f"Next: unitgloss report {shlex.quote(str(result.db))} --out report")
