"""Finding a classifier's shortcuts, or testing the user's own concepts."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...common import UserError
from ...common.errors import require_at_least
from ...common.files import PathLike
from ...common.hashes import fingerprint
from ...common.progress import note
from ...serving.backend import BackendOptions
from ..engine.runner import update
from ..predictions import PREDICTIONS, require_classifier
from ..runs.finished import reopen
from ..units import Units
from .own_concepts import read_concepts
from .stages import ERRORS, MINE, NEUTRAL, OWN_EVIDENCE, ablating, measuring, own_cues

MOST_TEXTS = 10_000
MINING = {"candidates": 500, "top": 60, "errors": 30}  # the defaults


def shortcuts(
    file: PathLike,
    *,
    concepts: PathLike | None = None,
    candidates: int | None = None,
    top: int | None = None,
    texts: int = 200,
    errors: int | None = None,
    model: PathLike | None = None,
    ray: str | None = None,
    **backend: Any,
) -> pa.Table:
    """Add the table `shortcuts` to the run in `file`, and return it. With `concepts`, a file of
    the user's own, nothing is mined, and the table is `own_concepts`.

    The same call again resumes. `backend` takes the `device` and `triton` options of `explain`.
    `unitgloss shortcuts --help` describes the others.
    """
    require_at_least(1, candidates=candidates, top=top, texts=texts)
    require_at_least(0, errors=errors)
    if texts > MOST_TEXTS:
        raise UserError(f"--texts must be at most {MOST_TEXTS:,}.")
    options = {"candidates": candidates, "top": top, "errors": errors}
    mining = {name: value for name, value in options.items() if value is not None}
    if concepts is not None and mining:
        raise UserError(f"With --concepts, nothing is mined. Leave out --{next(iter(mining))}.")
    sizes = MINING | mining | {"texts": texts}
    own = None if concepts is None else read_concepts(concepts)
    with reopen(Path(file), model, BackendOptions.from_flags(**backend), ray) as job:
        require_classifier(job.model, "shortcuts")
        job = job.given(own=own is not None, **sizes)
        if own is None:
            update(job, [PREDICTIONS, NEUTRAL, MINE, *measuring(own=False), ERRORS])
        else:
            job = job.given(concepts_hash=fingerprint(json.dumps(own.to_pylist())), top=None)
            update(job, [PREDICTIONS, NEUTRAL, own_cues(own), *measuring(own=True), OWN_EVIDENCE])
        if len(Units.of_job(job)):
            update(job, ablating(own is not None))
        else:
            note("No units are named: the run has no live unit that the model's output depends on.")
        return job.database.query("FROM shortcuts" if own is None else "FROM own_concepts")
