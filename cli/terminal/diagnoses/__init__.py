"""A run's diagnoses: their list, and a summary of each."""

from collections.abc import Iterator

from rich.console import RenderableType

from ....analysis import Run
from ....analysis.stage_states import DONE
from ....common import UserError
from ..tables import files_named, plain, table
from . import ablate, arithmetic, decompose, intervene, probe, score, states

SUMMARIES = {
    "ablate": ablate.summary,
    "arithmetic": arithmetic.summary,
    "decompose": decompose.summary,
    "intervene": intervene.summary,
    "probe": probe.summary,
    "score": score.summary,
    "states": states.summary,
}


def is_diagnosis(name: str) -> bool:
    command, colon, _ = name.partition(":")
    return bool(colon) and command in SUMMARIES


def listing(run: Run) -> Iterator[RenderableType]:
    rows = [
        {
            "diagnosis": row["diagnosis"],
            "data": files_named(row["data"]),
            "state": "done" if row["state"] == DONE else plain("unfinished", "yellow"),
            "seconds": round(row["seconds"] or 0),
        }
        for row in run.diagnoses()
    ]
    if rows:
        yield plain("\n" * run.has_corpus + f"Diagnostics of {run.settings['model']}", "bold")
        yield table(rows)
        yield plain("`unitgloss show FILE DIAGNOSIS` prints one.", "dim")


def details(run: Run, key: str) -> Iterator[RenderableType]:
    found = {row["diagnosis"]: row for row in run.diagnoses()}
    if key not in found:
        raise UserError(f'This run has no diagnosis "{key}". It has {", ".join(found) or "none"}.')
    yield plain(f"{key}: {run.settings['model']} on {files_named(found[key]['data'])}", "bold")
    if found[key]["state"] != DONE:
        yield plain("It is unfinished. Repeat its command to resume it.", "yellow")
    else:
        yield from SUMMARIES[found[key]["command"]](run, key)
