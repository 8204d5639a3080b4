"""Starting a run, or picking one up without mixing another into it."""

import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import onnxruntime

from ... import __version__
from ...analysis.connection import connect_to_run, stored_settings
from ...analysis.database import Database
from ...analysis.shard_files import ShardFiles
from ...analysis.stage_records import StageRecord
from ...analysis.stage_states import DONE, progress_entries
from ...common import UserError
from ...common.files import PathLike
from ...serving.backend import BackendOptions
from ...serving.model import Layer, Model, spelled_units
from ..engine.job import Job
from ..executors import open_executor
from .preprocessing import entries_mismatch, preprocess_entries
from .texts import CorpusStream, layers_table, load_texts


class Occupied(UserError):
    """Something else lies where a run is to go. A command without --db words its own fix."""

    def __init__(self, finding: str, fix: str) -> None:
        super().__init__(f"{finding} {fix}")
        self.finding = finding


@dataclass(frozen=True)
class Subject:
    """What a run is of. Its model cannot change, and its corpus can only grow."""

    model: Model
    layers: tuple[Layer, ...]
    corpus: CorpusStream
    model_path: PathLike | None = None  # by which later commands find the model
    entries: Mapping[str, str] = field(default_factory=dict)  # for the table `run`


@contextmanager
def open_job(
    subject: Subject,
    path: Path,
    backend: BackendOptions,
    ray: str | None,
    *,
    shards: Path | None = None,
    append: bool = False,
    overwrite: bool = False,
) -> Iterator[Job]:
    """A job on the subject's run, new or resumed, with its texts loaded.

    It has the parameters `layers` and `units`, spelled as those flags are. A new run keeps its
    activations in the folder `shards`. With `append`, a run of other texts is accepted, and the
    caller adds the subject's with `append_texts`.
    """
    if append and overwrite:
        raise UserError("--append adds to a run, and --overwrite replaces it. Give only one.")
    precision = "float16" if backend.fp16 else "float32"
    with open_executor(subject.model, subject.layers, backend, ray) as executor:
        exists = _holds_a_run(path)
        if new := overwrite or not exists:
            _create(path, subject, precision, shards, exists)
        elif "corpus_hash" in (stored := stored_settings(path)):
            _require_same(path, stored, subject, precision, append)
        else:
            _require_model(path, subject.model)
        with Database.open(path) as database:
            with database.transaction():
                if "corpus_hash" not in database.settings:  # so far it holds only diagnostics
                    _start(database, subject, precision)
                elif not new:
                    _describe(database, subject)
            opened = subject.model, subject.layers, executor
            yield Job(database, _selection(subject.layers), opened)


@contextmanager
def open_for_model(path: Path, model: Model) -> Iterator[Database]:
    """Any run of the model, or else a new one that has no corpus."""
    if not _holds_a_run(path):
        with Database.create(path) as draft:
            draft.record(_identity(model))
    _require_model(path, model)
    with Database.open(path) as database:
        yield database


def _holds_a_run(path: Path) -> bool:
    """Refuses a path that holds something else."""
    if path.is_dir():
        raise Occupied(f"{path} is a folder.", "Give --db the name of a file.")
    if exists := path.exists() and path.stat().st_size > 0:
        connect_to_run(path).close()
    return exists


def _require_model(path: Path, model: Model) -> None:
    """Called before the run is opened for writing, so that a refusal does not migrate it."""
    if (stored := stored_settings(path))["model_hash"] != model.hash:
        raise Occupied(
            f"{path} holds a run of another model, {stored['model']}.", "Give another --db."
        )


def _create(
    path: Path, subject: Subject, precision: str, shards: Path | None, replacing: bool
) -> None:
    """An old run stays locked, and whole, until the new corpus has been read to its end."""
    with Database.create(path, replacing) as draft, ExitStack() as stack:
        old_files = stack.enter_context(Database(path)).shard_files if replacing else None
        _start(draft, subject, precision)
        if shards is not None:
            draft.use_shard_files(ShardFiles.new(shards))
    # A copy of a run shares its files, so they go only if the new run is to take their place.
    if old_files is not None and shards is not None and old_files.folder == shards.resolve():
        old_files.remove()


def _require_same(
    path: Path, stored: dict[str, str], subject: Subject, precision: str, append: bool
) -> None:
    if stored["model_hash"] != subject.model.hash:
        raise holds_other(path, f"another model, {stored['model']}")
    if stored["precision"] != precision:
        raise holds_other(path, f"another precision, {stored['precision']}")
    if append:
        if mismatch := entries_mismatch(stored, subject.entries):
            raise UserError(f"{path} {mismatch}, and new texts must be cleaned as its own were.")
    elif not _is_its_corpus(stored, subject.corpus):
        advice = "Give another --db, or --overwrite. Or add these texts to it, with --append."
        if "corpus_parts" in stored:
            advice = f"Texts were appended to it, so to resume it, give --append again. {advice}"
        raise Occupied(
            f"{path} holds a run with another corpus, or other columns, --limit or --preprocess.",
            advice,
        )


def _is_its_corpus(stored: dict[str, str], corpus: CorpusStream) -> bool:
    if "corpus_parts" in stored:
        return corpus.consists_of(json.loads(stored["corpus_parts"]))
    return stored["corpus_hash"] == corpus.hash()


def _start(database: Database, subject: Subject, precision: str) -> None:
    """The first stage, "texts", whose fingerprint every other one's covers."""
    started, model = time.monotonic(), subject.model
    load_texts(database, subject.corpus, model)
    inputs = {
        "model_hash": model.hash,
        "corpus_hash": subject.corpus.hash(),
        "precision": precision,
    }
    database.add_stage(StageRecord.of("texts", inputs, reads=(), writes=()))
    progress = progress_entries("texts", DONE, time.monotonic() - started)
    database.record({**inputs, **progress, **_identity(model), **preprocess_entries(None)})
    _describe(database, subject)


def _describe(database: Database, subject: Subject) -> None:
    """Record what may differ between two commands on one run. The sweep fixes its layers."""
    entries = dict(subject.entries)
    if subject.model_path is not None and (folder := Path(subject.model_path)).is_dir():
        run_folder = database.path.resolve().parent
        entries["model_path"] = os.path.relpath(folder.resolve(), run_folder)
    if "sweep" not in database.stages:
        database.execute("DELETE FROM layers")
        database.append("layers", layers_table(subject.layers))
        entries |= {key: value or "" for key, value in _selection(subject.layers).items()}
    database.record(entries)


def _selection(layers: Sequence[Layer]) -> dict[str, str | None]:
    return {"layers": ",".join(layer.name for layer in layers), "units": spelled_units(layers)}


def _identity(model: Model) -> dict[str, str]:
    return {
        "model": model.name,
        "model_hash": model.hash,
        "classes": json.dumps(model.class_names, ensure_ascii=False),
        "lowercase": str(model.tokenizer.fold("A") == "a").lower(),
        "version.unitgloss": __version__,
        **{f"version.{each.__name__}": each.__version__ for each in (duckdb, onnxruntime)},
    }


def holds_other(path: Path, what: str) -> UserError:
    return Occupied(f"{path} holds a run with {what}.", "Give another --db, or --overwrite.")
