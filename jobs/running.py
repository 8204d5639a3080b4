"""Opening a job, for a new run or for more work on a finished one, and running its stages."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from ..analysis.connection import connect_to_run, read_settings
from ..analysis.database import Database
from ..common import UserError
from ..common.files import PathLike
from ..common.progress import note
from ..serving import Model, load_model
from ..serving.backend import BackendOptions
from .budgets import check_disk, megabytes_per_core
from .executor import open_executor
from .ray_cluster import require_lasting
from .resuming import Subject, clear_outdated, open_database
from .stage import DONE, Job, Settings, Stage
from .stages import EXPLAIN, choose_stages


class ModelNotFound(UserError):
    """A run's model is not where it was, or another has taken its place."""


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


@contextmanager
def reopen(
    file: Path, model: PathLike | None, backend: BackendOptions, ray: str | None
) -> Iterator[Job]:
    """A job on a run that `explain` has finished. `model` is needed only if it has moved."""
    require_lasting(file, "FILE")
    stored = settings_of_finished(file)
    if backend.fp16 != (stored["precision"] == "float16"):
        raise UserError(f"{file} is in {stored['precision']}. Give --fp16 only if its job did.")
    loaded = model_of(file, stored, model)
    layers = loaded.select_layers(stored["layers"])
    with open_executor(loaded, layers, backend, ray) as executor, Database(file) as database:
        database.find_shard_files()
        yield Job(database, executor, loaded, layers, Settings.from_run(stored))


def settings_of_finished(file: Path) -> dict[str, str]:
    with connect_to_run(file) as connection:
        stored = read_settings(connection)
    if any(stage.state_in(stored) != DONE for stage in EXPLAIN):
        raise UserError(f"{file} is not finished. Run `unitgloss explain` with it as --db first.")
    return stored


def run_stages(job: Job, stages: Sequence[Stage]) -> None:
    """Those that are not done yet, in order."""
    job.database.set_variables(asdict(job.settings))
    for stage in stages:
        if stage.state(job.database) != DONE:
            job.database.limit_memory(megabytes_per_core(stage, job.layers, job.settings.top_k))
            stage.run(job)


def model_of(file: Path, stored: dict[str, str], given: PathLike | None) -> Model:
    beside = file.resolve().parent / stored.get("model_path", stored["model"])
    try:
        model = load_model(given or (beside if beside.is_dir() else stored["model"]))
    except UserError as error:
        if given:
            raise
        raise ModelNotFound(f"{file} needs its model, {stored['model']}. Give --model.") from error
    if model.hash != stored["model_hash"]:
        raise ModelNotFound(
            f"{model.name} is not the model that {file} was made with. Give --model."
        )
    return model


def _warn_of_non_finite(database: Database) -> None:
    missing = "SELECT count(DISTINCT text_id) FROM activations WHERE activation IS NULL"
    if texts := database.value(missing):
        note(f"Warning: the model gave NaN or infinity for {texts:,} texts. Those values are NULL.")


def _warn_of_ungrounded(database: Database) -> None:
    without = "FROM alignments ANTI JOIN _grounded USING (layer, unit) WHERE rank = 1"
    if units := database.value(f"SELECT count(*) {without}"):
        note(f"Units with no candidate that predicts them, which keep those of DoA: {units:,}.")
