"""The folder of `study --out`: a CSV file for each study, all from one run as it is now."""

from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa

from ...analysis import Run
from ...common.folders import own_files, publishing
from ...common.progress import note
from ...common.spreadsheets import save_csv
from .catalogue import CATALOGUE

KIND = "studies"


def write_studies(run: Run, results: Mapping[str, pa.Table], out: Path) -> None:
    """Write `results` as NAME.csv. Files of earlier calls are written again from `run`, since its
    concepts may have changed, or are removed if it no longer holds their studies."""
    own = own_files(out, KIND)
    others = [name for name in CATALOGUE if name not in results and (out / f"{name}.csv").exists()]
    earlier = [name for name in others if f"{name}.csv" in own]
    current = {name: run.sql(f"FROM {name}") for name in earlier if _is_ready(run, name)}
    with publishing(out, KIND) as draft:
        for name, table in {**results, **current}.items():
            save_csv(table, draft / f"{name}.csv")

    note(f"Studies written to {out}: {len(results) + len(current)}.")
    if removed := [f"{name}.csv" for name in earlier if name not in current]:
        note(f"Removed, as the run no longer holds their results: {', '.join(removed)}.")
    if unknown := [f"{name}.csv" for name in others if name not in earlier]:
        note(f"Left as they were, and perhaps not of this run: {', '.join(unknown)}.")


def _is_ready(run: Run, name: str) -> bool:
    return all(run.done(stage.name) for stage in CATALOGUE[name].needs)
