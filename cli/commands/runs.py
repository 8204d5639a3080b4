"""`unitgloss gloss`, `explain`, `sweep`, `validate` and `activations`."""

import shlex
from pathlib import Path
from typing import Any

from ... import jobs
from ...common.progress import note
from ...text.files.paths import as_path
from ..flags import command
from ..terminal.overview import print_run


@command(jobs.gloss)
def gloss(corpus: list[str], **options: Any) -> None:
    _report(jobs.gloss(corpus=list(map(as_path, corpus)), **options))


@command(jobs.explain)
def explain(corpus: list[str], **options: Any) -> None:
    _report(jobs.explain(corpus=list(map(as_path, corpus)), **options))


@command(jobs.sweep)
def sweep(corpus: list[str], **options: Any) -> None:
    _report(jobs.sweep(corpus=list(map(as_path, corpus)), **options))


@command(jobs.validate)
def validate(corpus: list[str] | None = None, **options: Any) -> None:
    print_run(jobs.validate(corpus=corpus and list(map(as_path, corpus)), **options))


@command(jobs.activations)
def activations(corpus: list[str], **options: Any) -> None:
    note(f"Wrote {jobs.activations(corpus=list(map(as_path, corpus)), **options)}.")


def _report(db: Path) -> None:
    print_run(db)
    note(f"Next: unitgloss show {shlex.quote(str(db))} LAYER [UNIT]")
