"""Finding a classifier's shortcuts, or testing the user's own concepts."""

import json
from pathlib import Path
from typing import Annotated, Unpack

import pyarrow as pa

from ...common import UserError
from ...common.files import PathLike
from ...common.hashes import fingerprint
from ...common.option_types import INT128, Count, File, Range
from ...common.options import checked
from ...common.progress import note
from ...serving.backend import BackendOptions
from ..engine.runner import update
from ..flags import RunAndFileFlags
from ..predictions import PREDICTIONS, require_classifier
from ..runs.finished import reopen
from ..units import Units
from .own_concepts import read_concepts
from .stages import ERRORS, MINE, NEUTRAL, OWN_EVIDENCE, ablating, measuring, own_cues

MINING = {"candidates": 500, "top": 60, "errors": 30}  # the defaults


@checked
def shortcuts(
    file: PathLike,
    *,
    concepts: File | None = None,
    candidates: Count | None = None,
    top: Count | None = None,
    texts: Annotated[int, Range(1, 10_000)] = 200,
    errors: Annotated[int | None, Range(0, INT128)] = None,
    **options: Unpack[RunAndFileFlags],
) -> pa.Table:
    """Add the table `shortcuts` to a run, and return it. The same call again resumes.

    Args:
        file: A run database that `explain` has finished.
        concepts: Test the strings and regexes in this file, and mine nothing. The table is then
            `own_concepts`.
        candidates: How many mined strings to screen. By default, 500.
        top: How many of those to measure well. By default, 60.
        texts: How many texts to insert each string in, and to remove it from.
        errors: How many of the model's errors to explain in the report. By default, 30.
    """
    given = {"candidates": candidates, "top": top, "errors": errors}
    mining = {name: value for name, value in given.items() if value is not None}
    if concepts is not None and mining:
        raise UserError(f"With --concepts, nothing is mined. Leave out --{next(iter(mining))}.")
    sizes = MINING | mining | {"texts": texts}
    own = None if concepts is None else read_concepts(concepts, options["encoding"])
    with reopen(
        Path(file), options["model"], BackendOptions.from_flags(**options), options["ray"]
    ) as job:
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
