"""`unitgloss reproduce`."""

from itertools import groupby
from typing import Any

from ..common.errors import require_extra
from .tables import console, grid, plain


def reproduce(**options: Any) -> None:
    require_extra("torch", "Reproducing the paper")
    from ..experiments import paper

    findings = paper.reproduce(**options)
    for name, group in groupby(findings.to_pylist(), lambda row: row["set"]):
        runs = list(group)
        rows = [[figure, *(run[figure] for run in runs)] for figure in findings.column_names[2:]]
        console().print(plain(""), grid([name, *(run["run"] for run in runs)], rows))
