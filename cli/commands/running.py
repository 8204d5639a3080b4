"""`unitgloss explain`, `sweep` and `validate`."""

import shlex
from pathlib import Path
from typing import Any

from ... import jobs
from ...common.progress import note
from .show import show


def explain(corpus: list[str], **options: Any) -> None:
    db = jobs.explain(corpus=[Path(path) for path in corpus], **options)
    show(db)
    note(f"Next: unitgloss show {shlex.quote(str(db))} LAYER [UNIT]")


def sweep(**options: Any) -> None:
    explain(**options, sweep_only=True)


def validate(corpus: list[str] | None = None, **options: Any) -> None:
    show(jobs.validate(corpus=corpus and [Path(path) for path in corpus], **options))
