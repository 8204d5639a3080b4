"""Starting a run, or picking one up without mixing another into it."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa

from ..analysis.connection import connect_to_run
from ..analysis.database import Database
from ..common import UserError
from ..common.progress import note
from ..serving.model import Layer, Model
from .loading import CorpusStream, load_texts
from .stage import DONE, PENDING, Settings, Stage, progress_entries
from .stages import EXPLAIN

MAY_CHANGE = {"top_k", "top_m", "parser"}
VERSIONS = ("unitgloss", "duckdb", "onnxruntime")


def open_database(
    path: Path, model: Model, layers: Sequence[Layer], corpus: CorpusStream, overwrite: bool
) -> Database:
    """The run of this model, these layers and this corpus, with its texts loaded."""
    exists = path.exists() and (path.is_dir() or path.stat().st_size > 0)
    if exists:
        if path.is_dir():
            raise UserError(f"{path} is a folder. Give --db the name of a file.")
        connect_to_run(path).close()
    identity = {"model_hash": model.hash, "layers": ",".join(layer.name for layer in layers)}
    if overwrite or not exists:
        # The old run stays locked, and whole, until the new corpus has been read to its end.
        with Database.create(path) as draft, ExitStack() as old:
            if exists:
                old.enter_context(Database(path))
            draft.record(identity)
            _start(draft, model, layers, corpus)
        return Database(path)

    with ExitStack() as refused:
        database = refused.enter_context(Database(path))
        stored = database.settings
        if stored["model_hash"] != identity["model_hash"]:
            raise _refusal(path, f"another model, {stored['model']}")
        if stored["layers"] != identity["layers"]:
            raise _refusal(path, f"other layers, {stored['layers']}")
        if stored["corpus_hash"] != corpus.hash():
            raise _refusal(path, "another corpus, or other columns or another --limit of it")
        refused.pop_all()
    return database


def clear_outdated(database: Database, stages: Sequence[Stage], settings: Settings) -> None:
    """Clear each of `stages` whose settings have changed, and every stage that depends on it."""
    stored = database.settings
    wanted = {name: str(getattr(settings, name)) for stage in stages for name in stage.settings}
    changed = [name for name, value in wanted.items() if stored.get(name, value) != value]
    was = {name: f"--{name.replace('_', '-')} {stored[name]}" for name in changed}
    if refused := [was[name] for name in changed if name not in MAY_CHANGE]:
        raise _refusal(database.path, " and ".join(refused))

    outdated: dict[str, Stage] = {}
    for stage in EXPLAIN:
        if set(stage.settings) & set(changed) or set(stage.reads) & set(outdated):
            outdated[stage.name] = stage
    if outdated:
        note(f"This run had {' and '.join(was.values())}. Clearing {', '.join(outdated)}.")
        with database.transaction():
            for stage in outdated.values():
                stage.clear(database)


def _start(database: Database, model: Model, layers: Sequence[Layer], corpus: CorpusStream) -> None:
    started = time.monotonic()
    load_texts(database, corpus, model)
    rows = [
        {"layer": layer.name, "depth": depth, "units": layer.units}
        for depth, layer in enumerate(layers)
    ]
    database.append("layers", pa.Table.from_pylist(rows))
    entries = progress_entries("texts", DONE, time.monotonic() - started)
    for stage in EXPLAIN:
        entries |= progress_entries(stage.name, PENDING, 0)
    entries |= {f"version.{package}": version(package) for package in VERSIONS}
    entries |= {"model": model.name, "lowercase": str(model.tokenizer.fold("A") == "a").lower()}
    database.record(entries)


def _refusal(path: Path, what: str) -> UserError:
    return UserError(f"{path} holds a run with {what}. Give another --db, or --overwrite.")
