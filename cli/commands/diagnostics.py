"""The commands that add a diagnosis to a run, and then print it."""

from collections.abc import Callable
from typing import Any

from ... import diagnostics
from ..flags import Handler, command
from ..terminal.overview import print_run


def _printing(diagnose: Callable[..., diagnostics.Result]) -> Handler:
    @command(diagnose)
    def handler(**options: Any) -> None:
        result = diagnose(**options)
        print_run(result.db, result.diagnosis)

    return handler


score = _printing(diagnostics.score)
ablate = _printing(diagnostics.ablate)
states = _printing(diagnostics.states)
probe = _printing(diagnostics.probe)
intervene = _printing(diagnostics.intervene)
decompose = _printing(diagnostics.decompose)
