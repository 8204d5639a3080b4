"""Going back to a finished run, with its model."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from ...analysis.connection import stored_settings
from ...analysis.database import Database
from ...analysis.migrations import stored_stages
from ...analysis.stage_states import DONE, state_of
from ...common import UserError
from ...common.files import PathLike
from ...serving.backend import BackendOptions
from ...serving.dictionaries.layer import feature_layer
from ...serving.model import Layer, Model, load_model
from ..alignment.stages import EXPLAIN, Settings
from ..alignment.status import left_to_do
from ..engine.job import Job
from ..engine.runner import update
from ..executors import open_executor
from ..executors.ray_cluster import require_lasting


class ModelNotFound(UserError):
    """A run's model is not where it was, or another has taken its place."""


@contextmanager
def reopen(
    file: Path, model: PathLike | None, backend: BackendOptions, ray: str | None
) -> Iterator[Job]:
    """A job on a run that `explain` has finished, with that run's settings as its parameters.

    `model` is needed only if it has moved.
    """
    require_lasting(file, "FILE")
    stored = settings_of_finished(file)
    with _opened(file, stored, stored, model, backend, ray) as job:
        job.database.find_shard_files()
        job = job.given(**asdict(Settings.of(stored)))
        update(job, [stage for stage in EXPLAIN if stage.state_in(stored) != DONE])  # newer ones
        yield job


def reopen_glosses(
    file: Path, model: PathLike | None, backend: BackendOptions, ray: str | None
) -> AbstractContextManager[Job]:
    """Likewise for a run that `gloss` has finished. The job has the layers that were glossed."""
    require_lasting(file, "FILE")
    stored = stored_settings(file)
    if state_of(stored, "glosses") != DONE:
        raise UserError(f"{file} is not finished. Run `unitgloss gloss` with it as --db first.")
    return _opened(file, stored, stored_stages(file)["glosses"].parameters, model, backend, ray)


@contextmanager
def _opened(
    file: Path,
    stored: dict[str, str],
    selection: dict[str, str],
    model: PathLike | None,
    backend: BackendOptions,
    ray: str | None,
) -> Iterator[Job]:
    if backend.fp16 != (stored["precision"] == "float16"):
        raise UserError(f"{file} is in {stored['precision']}. Give --fp16 only if its job did.")
    loaded = model_of(file, stored, model)
    layers = layers_of(_with_dictionary(loaded, stored, selection), selection)
    with open_executor(loaded, layers, backend, ray) as executor, Database.open(file) as database:
        yield Job(database, {}, (loaded, layers, executor))


def _with_dictionary(model: Model, stored: dict[str, str], selection: dict[str, str]) -> Model:
    """The model, with the dictionary that was glossed, if any, in place of its own layers."""
    if not selection.get("dictionary_hash"):
        return model
    source = stored["dictionary"]
    try:
        layer = feature_layer(model, f"{selection['layers']}={source}", stored["dictionary_reads"])
    except UserError as error:
        raise UserError(
            f"This run needs its dictionary. {error} If it has moved, repeat `unitgloss gloss` "
            "with the new path, which redoes nothing."
        ) from error
    if layer.hash != selection["dictionary_hash"]:
        raise UserError(f"{source} has changed since it was glossed. Run `unitgloss gloss` again.")
    return layer.alone_in(model)


def settings_of_finished(file: Path) -> dict[str, str]:
    stored = stored_settings(file)
    if state_of(stored, "sweep") != DONE or left_to_do(stored):
        raise UserError(f"{file} is not finished. Run `unitgloss explain` with it as --db first.")
    return stored


def layers_of(model: Model, stored: dict[str, str]) -> tuple[Layer, ...]:
    """The model's layers as the run's settings, or a stage's parameters, say they were read."""
    units = stored.get("units") or None
    layers, _ = model.select_units(None if units else stored["layers"], units)
    return tuple(replace(layer, pool=stored.get("pool", "mean")) for layer in layers)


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
