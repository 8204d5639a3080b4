"""The diagnoses of a run, for `unitgloss show`."""

import json
from collections.abc import Iterator
from importlib import import_module

from rich.console import RenderableType

from ..analysis import Run
from ..common import UserError
from ..jobs.stage import DONE
from .tables import plain, table

# Each is a module here.
COMMANDS = ("states", "probe", "score", "ablate", "decompose", "intervene", "arithmetic")


def is_diagnosis(name: str) -> bool:
    command, colon, _ = name.partition(":")
    return bool(colon) and command in COMMANDS


def listing(run: Run) -> Iterator[RenderableType]:
    rows = [
        {
            "diagnosis": row["diagnosis"],
            "data": _data(row["data"]),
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
    yield plain(f"{key}: {run.settings['model']} on {_data(found[key]['data'])}", "bold")
    if found[key]["state"] != DONE:
        yield plain("It is unfinished. Repeat its command to resume it.", "yellow")
    else:
        yield from import_module(f".{key.partition(':')[0]}", __package__).summary(run, key)


def _data(stored: str) -> str:
    first, *others = json.loads(stored)
    return str(first) + (f" and {len(others)} more" if others else "")
