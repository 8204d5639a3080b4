"""The commands that add a diagnosis to a run, and then print it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ... import diagnostics
from .show import show


def _diagnose(
    command: Callable[..., diagnostics.Result], data: list[str] | None = None, **options: Any
) -> None:
    result = command(data=data or None, **options)
    show(result.db, result.diagnosis)


score = partial(_diagnose, diagnostics.score)
ablate = partial(_diagnose, diagnostics.ablate)
states = partial(_diagnose, diagnostics.states)
probe = partial(_diagnose, diagnostics.probe)
intervene = partial(_diagnose, diagnostics.intervene)
decompose = partial(_diagnose, diagnostics.decompose)
