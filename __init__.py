"""Tells you what each unit of a text model detects, and how far to trust that.

    import unitgloss

    db = unitgloss.explain("vdcnn_dbpedia", "corpus.csv", "run.duckdb")
    with unitgloss.open_run(db) as run:
        print(run.sql("FROM alignments LIMIT 5"))

`gloss` gives each unit a rule that predicts it token by token. `export_model` brings in a model of
your own. `sweep` stores activations only. `validate`, `study`, `shortcuts` and `why` go on from a
finished run. Bad input raises `UserError`. More functions are in the packages `report`,
`diagnostics`, `serving`, `models` and `experiments`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from .common import UserError  # which also switches off the dependencies' calls home

__version__ = "0.2.0"

__all__ = [
    "UserError",
    "explain",
    "export_model",
    "gloss",
    "open_run",
    "shortcuts",
    "study",
    "sweep",
    "validate",
    "why",
]

if TYPE_CHECKING:
    from .analysis import open_run
    from .export import export_model
    from .jobs import explain, gloss, shortcuts, study, sweep, validate, why
else:
    _PACKAGES = {"open_run": "analysis", "export_model": "export"}  # the others are in `jobs`

    def __getattr__(name: str) -> object:
        """Import a function when it is first used, as its libraries take a second to load."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_PACKAGES.get(name, 'jobs')}", __name__), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
