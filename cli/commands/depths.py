"""`unitgloss depths`."""

from pathlib import Path
from typing import Any

from ...common.errors import require_extra
from ...common.progress import note
from ..terminal.tables import console, table


def depths(out: str, **options: Any) -> None:
    require_extra("translation", "The depth study")  # before the import, which would name `torch`
    from ...experiments.encoder_depth import PLOT, TABLE, compare_depths

    console().print(table(compare_depths(out=out, **options)))
    note(f"Wrote {Path(out, TABLE)} and {Path(out, PLOT)}.")
