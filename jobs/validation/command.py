"""Further tests of a finished run's labels."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ...common import UserError
from ...common.errors import require_at_least
from ...common.files import PathLike
from ...common.options import comma_listed
from ...common.progress import note
from ...common.user_code import Preprocess
from ...serving.backend import BackendOptions
from ...serving.graphs.ablation import ablatable
from ...text.corpus import Corpus, read_corpus
from ...text.files.columns import Column, Columns
from ..engine.job import Job
from ..engine.runner import update
from ..predictions import why_no_loss
from ..runs.finished import reopen
from ..runs.preprocessing import preprocess_mismatch
from .other_runs import OtherRuns
from .stages import ABLATION, INSERTION

CHECKS = ("insertion", "ablation", "twin")


def validate(
    file: PathLike,
    *,
    checks: str | Sequence[str] | None = None,
    texts: int = 10,
    corpus: Corpus | None = None,
    text_column: Column | Sequence[Column] | None = None,
    label_column: Column | None = None,
    format: str | None = None,
    limit: int | None = None,
    preprocess: Preprocess | None = None,
    overwrite: bool = False,
    model: PathLike | None = None,
    ray: str | None = None,
    **backend: Any,
) -> Path:
    """Add the `checks` to the run in `file`, and its labels' scores on a second `corpus`.

    The same call again resumes. `backend` takes the `device` and `triton` options of `explain`.
    `unitgloss validate --help` describes the others.
    """
    require_at_least(1, texts=texts, limit=limit)
    chosen = _choose(checks)
    reading = (text_column, label_column, format, limit, preprocess)
    if corpus is None and any(option is not None for option in reading):
        raise UserError("The options for reading a corpus go with --corpus.")
    options = BackendOptions.from_flags(**backend)
    with reopen(Path(file), model, options, ray) as job:
        if "ablation" in chosen and (reason := _why_no_ablation(job)):
            if checks is not None:
                raise UserError(f"Ablation cannot run: {reason}.")
            note(f"Ablation is left out: {reason}.")
            chosen.remove("ablation")
        job, others = job.given(texts=texts), OtherRuns(options, ray, overwrite)
        if corpus is not None:
            if mismatch := preprocess_mismatch(job.database.settings, preprocess):
                raise UserError(f"{file} {mismatch}. Give --corpus the same as its `explain` had.")
            columns = Columns.from_options(text_column, label_column)
            others.check_second_corpus(job, read_corpus(corpus, columns, format, limit, preprocess))
        if "insertion" in chosen:
            update(job, INSERTION)
        if "ablation" in chosen:
            reaching = ablatable(job.model)
            if idle := [layer.name for layer in job.layers if layer.name not in reaching]:
                note(f"Some layers are not ablated: {_bypassed(idle)}.")
            update(job, ABLATION)
        if "twin" in chosen:
            others.check_twin(job)
    return Path(file)


def _choose(checks: str | Sequence[str] | None) -> list[str]:
    chosen = [] if checks == "none" else comma_listed(CHECKS if checks is None else checks)
    if unknown := [name for name in chosen if name not in CHECKS]:
        raise UserError(f'There is no check "{unknown[0]}". Give {", ".join(CHECKS)}, or none.')
    return chosen


def _why_no_ablation(job: Job) -> str | None:
    if reason := why_no_loss(job):
        return reason
    if not {layer.name for layer in job.layers}.intersection(ablatable(job.model)):
        return _bypassed(layer.name for layer in job.layers)
    return None


def _bypassed(layers: Iterable[str]) -> str:
    return f"the model's output does not go through {', '.join(layers)}"
