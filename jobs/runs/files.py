"""Starting a run, or picking one up without mixing another into it."""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import duckdb
import onnxruntime

from ...analysis.connection import connect_to_run
from ...analysis.database import Database
from ...analysis.shard_files import ShardFiles
from ...analysis.stage_states import DONE, PENDING, progress_entries
from ...common import UserError
from ...serving.model import Layer, Model
from ..alignment.stages import EXPLAIN
from .texts import CorpusStream, layers_table, load_texts


class Occupied(UserError):
    """Something else lies where a run is to go. A command without --db words its own mend."""

    def __init__(self, finding: str, mend: str) -> None:
        super().__init__(f"{finding} {mend}")
        self.finding = finding


@dataclass(frozen=True)
class Subject:
    """What a run is of. None of it can change once the run has begun."""

    model: Model
    layers: tuple[Layer, ...]
    corpus: CorpusStream
    fp16: bool
    preprocessed: bool = False

    @property
    def entries(self) -> dict[str, str]:
        return {
            "model_hash": self.model.hash,
            "layers": ",".join(layer.name for layer in self.layers),
            "precision": "float16" if self.fp16 else "float32",
        }


@contextmanager
def open_database(
    path: Path, subject: Subject, shards: Path | None, overwrite: bool
) -> Iterator[Database]:
    """The subject's run, new or resumed, with its texts loaded."""
    exists = _holds_a_run(path)
    if new := overwrite or not exists:
        _create(path, subject, shards, exists)
    with Database(path) as database:
        if "corpus_hash" not in database.settings:
            _add_corpus(database, subject, shards)
        elif not new:
            _require_same(database, subject)
        if files := database.shard_files:
            database.use_shard_files(replace(files, folder=shards.resolve()) if shards else files)
        elif shards is not None:
            raise holds_other(path, "its activations inside it, and not in --shards")
        yield database


@contextmanager
def open_for_model(path: Path, model: Model) -> Iterator[Database]:
    """Any run of the model, or else a new one that has no corpus."""
    if not _holds_a_run(path):
        with Database.create(path) as draft:
            draft.record(_identity(model))
    with Database(path) as database:
        _require_model(database, model)
        yield database


def _holds_a_run(path: Path) -> bool:
    """Refuses a path that holds something else."""
    if path.is_dir():
        raise Occupied(f"{path} is a folder.", "Give --db the name of a file.")
    if exists := path.exists() and path.stat().st_size > 0:
        connect_to_run(path).close()
    return exists


def _require_model(database: Database, model: Model) -> None:
    if (stored := database.settings)["model_hash"] != model.hash:
        raise Occupied(
            f"{database.path} holds a run of another model, {stored['model']}.",
            "Give another --db.",
        )


def _add_corpus(database: Database, subject: Subject, shards: Path | None) -> None:
    """To a run that so far holds only diagnostics."""
    _require_model(database, subject.model)
    with database.transaction():
        _start(database, subject)
    if shards is not None:
        database.use_shard_files(ShardFiles.new(shards))


def _create(path: Path, subject: Subject, shards: Path | None, replacing: bool) -> None:
    """An old run stays locked, and whole, until the new corpus has been read to its end."""
    with Database.create(path, replacing) as draft, ExitStack() as stack:
        old_files = stack.enter_context(Database(path)).shard_files if replacing else None
        _start(draft, subject)
        if shards is not None:
            draft.use_shard_files(ShardFiles.new(shards))
    # A copy of a run shares its files, so they go only if the new run is to take their place.
    if old_files is not None and shards is not None and old_files.folder == shards.resolve():
        old_files.remove()


def _require_same(database: Database, subject: Subject) -> None:
    stored = database.settings
    differences = {
        "model_hash": f"another model, {stored['model']}",
        "layers": f"other layers, {stored['layers']}",
        "precision": f"another precision, {stored['precision']}",
    }
    for key, value in subject.entries.items():
        if stored[key] != value:
            raise holds_other(database.path, differences[key])
    if stored["corpus_hash"] != subject.corpus.hash():
        raise holds_other(
            database.path, "another corpus, or other columns or another --limit of it"
        )


def _start(database: Database, subject: Subject) -> None:
    started, model = time.monotonic(), subject.model
    load_texts(database, subject.corpus, model)
    database.append("layers", layers_table(subject.layers))
    entries = progress_entries("texts", DONE, time.monotonic() - started)
    for stage in EXPLAIN:
        entries |= progress_entries(stage.name, PENDING, 0)
    entries |= _identity(model)
    entries |= {"preprocessed": str(subject.preprocessed).lower()}
    database.record(entries | subject.entries)


def _identity(model: Model) -> dict[str, str]:
    return {
        "model": model.name,
        "model_hash": model.hash,
        "classes": json.dumps(model.class_names, ensure_ascii=False),
        "lowercase": str(model.tokenizer.fold("A") == "a").lower(),
        "version.unitgloss": version("unitgloss"),
        **{f"version.{each.__name__}": each.__version__ for each in (duckdb, onnxruntime)},
    }


def holds_other(path: Path, what: str) -> UserError:
    return Occupied(f"{path} holds a run with {what}.", "Give another --db, or --overwrite.")
