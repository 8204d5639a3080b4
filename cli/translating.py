"""`unitgloss translate` and `unitgloss depths`."""

from pathlib import Path
from typing import Any

from ..common.errors import require_extra
from ..common.progress import note
from ..common.terminal import printable
from ..experiments.encoder_depth import PLOT, TABLE, compare_depths
from .tables import console, table


def translate(**options: Any) -> None:
    require_extra("torch", "Translating")
    from ..models.bytenet import translating as translation

    result = translation.translate(**options)
    if result.scores:
        console().print(table([result.scores]))
    else:
        print(*map(printable, result.texts), sep="\n")


def depths(out: str, **options: Any) -> None:
    console().print(table(compare_depths(out=out, **options)))
    note(f"Wrote {Path(out, TABLE)} and {Path(out, PLOT)}.")
