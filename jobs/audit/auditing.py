"""Finding a classifier's shortcuts, or testing the user's own concepts."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...analysis.database import Database
from ...common import UserError
from ...common.errors import require_at_least
from ...common.files import PathLike
from ...common.hashing import fingerprint
from ...common.progress import note
from ...serving.backend import BackendOptions
from ..predictions import PREDICTIONS, require_classifier
from ..running import reopen, run_stages
from ..sampling import set_sample
from ..stage import Stage
from .own_concepts import read_concepts
from .stages import ERRORS, MINE, NEUTRAL, OWN_EVIDENCE, Steps, units_of

MOST_TEXTS = 10_000


def shortcuts(
    file: PathLike,
    *,
    concepts: PathLike | None = None,
    candidates: int = 500,
    top: int = 60,
    texts: int = 200,
    errors: int = 30,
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
    own = None if concepts is None else read_concepts(concepts)
    with reopen(Path(file), model, BackendOptions.from_flags(**backend), ray) as job:
        require_classifier(job.model, "shortcuts")
        database, steps = job.database, Steps(own is not None)
        sizes = {"candidates": candidates, "top": top, "texts": texts, "errors": errors}
        database.set_variables({"own": steps.own, **sizes})
        database.run_script("audit/sampling")
        run_stages(job, [PREDICTIONS, NEUTRAL])
        if not database.value("SELECT count(*) FROM _neutral"):
            raise UserError("The corpus has no words to make filler of.")

        later = (*steps.measuring, *steps.ablating)
        if own is None:
            first = (MINE, *steps.screening)
            set_sample(database, (*first, *later), candidates)
            set_sample(database, later, top)
        else:
            first = (*steps.screening, OWN_EVIDENCE)
            _store_concepts(database, own, (*first, *later))
        set_sample(database, later[1:], texts)
        run_stages(job, (*first, *steps.measuring))
        if len(units_of(job)):
            run_stages(job, steps.ablating)
        else:
            note("No units are named: the run has no live unit that the model's output depends on.")

        if own is None:
            set_sample(database, [ERRORS], errors)
            run_stages(job, [ERRORS])
        return database.query("FROM own_concepts" if steps.own else "FROM shortcuts")


def _store_concepts(database: Database, concepts: pa.Table, stages: Sequence[Stage]) -> None:
    """Other concepts take the place of the last ones, and of all that was found for them."""
    digest = fingerprint(json.dumps(concepts.to_pylist()))
    if database.settings.get("audit.concepts") != digest:
        with database.transaction():
            for stage in stages:
                stage.clear(database)
            database.execute("DELETE FROM _cues WHERE cue_id < 0")
            database.append("_cues", concepts)
            database.record({"audit.concepts": digest})
