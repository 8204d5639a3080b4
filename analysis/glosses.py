"""Reading what `gloss` found, for the terminal and the report alike."""

import pyarrow as pa

from .run import Run
from .scripts import script


def glossed_layers(run: Run) -> list[str]:
    if not run.done("glosses"):
        return []
    return list(run.sql("SELECT layer FROM _gloss_layers ORDER BY depth")["layer"].to_pylist())


def glosses_by_layer(run: Run) -> pa.Table:
    """Each layer's units by verdict and their mean r, with the twin's if the run has one."""
    rows = run.sql(script("summaries/glosses"))
    twin = "untrained twin"
    return rows.drop_columns(twin) if rows[twin].null_count == len(rows) else rows
