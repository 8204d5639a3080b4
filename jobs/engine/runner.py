"""Taking a run through its stages."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from ...analysis.database import Database
from ...analysis.stage_states import DONE
from ...common.files import PathLike
from ...common.progress import note
from ...serving.backend import BackendOptions
from ..alignment.stages import choose_stages
from ..executors import open_executor
from ..outdating import clear_outdated
from ..runs.files import Subject, open_database
from .budgets import check_disk, megabytes_per_core
from .stage import Job, Settings, Stage


def run_job(
    subject: Subject,
    db: Path,
    settings: Settings,
    backend: BackendOptions,
    ray: str | None,
    *,
    model_path: PathLike | None = None,
    shards: Path | None = None,
    overwrite: bool = False,
    sweep_only: bool = False,
) -> None:
    """Begin or resume the subject's run, and take it to its end."""
    with (
        open_executor(subject.model, subject.layers, backend, ray) as executor,
        open_database(db, subject, shards, overwrite) as database,
    ):
        if model_path is not None and Path(model_path).is_dir():
            beside = os.path.relpath(Path(model_path).resolve(), db.resolve().parent)
            database.record({"model_path": beside})
        stages = choose_stages(sweep_only, to_files=database.shard_files is not None)
        clear_outdated(database, stages, settings)
        if stages[0].state(database) != DONE:
            check_disk(database, 0 if sweep_only else settings.top_k)
        run_stages(Job(database, executor, subject.model, subject.layers, settings), stages)
        _warn_of_non_finite(database)
        if settings.score == "grounded" and not sweep_only:
            _warn_of_ungrounded(database)


def run_stages(job: Job, stages: Sequence[Stage]) -> None:
    """Those that are not done yet, in order."""
    job.database.set_variables(asdict(job.settings))
    for stage in stages:
        if stage.state(job.database) != DONE:
            job.database.limit_memory(megabytes_per_core(stage, job.layers, job.settings.top_k))
            stage.run(job)


def _warn_of_non_finite(database: Database) -> None:
    missing = "SELECT count(DISTINCT text_id) FROM activations WHERE activation IS NULL"
    if texts := database.value(missing):
        note(f"Warning: the model gave NaN or infinity for {texts:,} texts. Those values are NULL.")


def _warn_of_ungrounded(database: Database) -> None:
    without = "FROM alignments ANTI JOIN _grounded USING (layer, unit) WHERE rank = 1"
    if units := database.value(f"SELECT count(*) {without}"):
        note(f"Units with no candidate that predicts them, which keep those of DoA: {units:,}.")
