"""Going back to a finished run, with its model."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...analysis.connection import connect_to_run, read_settings
from ...analysis.database import Database
from ...analysis.stage_states import DONE
from ...common import UserError
from ...common.files import PathLike
from ...serving.backend import BackendOptions
from ...serving.model import Model, load_model
from ..alignment.stages import EXPLAIN
from ..engine.stage import Job, Settings
from ..executors import open_executor
from ..executors.ray_cluster import require_lasting


class ModelNotFound(UserError):
    """A run's model is not where it was, or another has taken its place."""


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
