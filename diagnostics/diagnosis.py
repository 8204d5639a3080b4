"""What the diagnostics share: one command on one data set, as stages of a run."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from ..analysis import open_run
from ..analysis.database import Database
from ..analysis.scripts import diagnostic_tables
from ..analysis.stage_states import DONE, RUNNING, state_of
from ..common import UserError
from ..common.files import PathLike
from ..common.hashes import fingerprint
from ..common.options import listed
from ..common.progress import note
from ..jobs.engine.stage import Job, Settings, SqlStage, Stage
from ..jobs.executors import open_executor
from ..jobs.executors.ray_cluster import require_lasting
from ..jobs.runs.files import open_for_model
from ..jobs.tasks import Task
from ..serving.backend import BackendOptions
from ..serving.model import Layer, Model
from ..text.files.compression import SUFFIX
from ..text.normal import normalise
from .stages import ComputedStage, OwnShards, Tables, append, stage_name

Data = PathLike | Sequence[PathLike]


@dataclass(frozen=True)
class Result:
    """Where a diagnosis is stored. It serves as the path of its run."""

    db: Path
    diagnosis: str

    def __fspath__(self) -> str:
        return str(self.db)

    def table(self, name: str) -> pa.Table:
        """This diagnosis's rows of one of the run's tables."""
        with open_run(self.db) as run:
            own = "SELECT * EXCLUDE (diagnosis) FROM query_table(?) WHERE diagnosis = ?"
            return run.sql(own, name, self.diagnosis)


class Diagnosis:
    """Each of its steps is a stage, and is passed over if an earlier call has done it."""

    def __init__(self, key: str, job: Job) -> None:
        self.key, self.database, self.model = key, job.database, job.model
        self.result = Result(job.database.path, key)
        self._job = job

    def shards(
        self, step: str, *, work: str, writes: str, noun: str, shard_size: int, task: Task
    ) -> None:
        """Run `task` on the items of analysis/sql/work/WORK.sql, into the table `writes`."""
        name = stage_name(self.key, step)
        self._run(
            OwnShards(
                name,
                writes=(writes,),
                noun=noun,
                shard_size=shard_size,
                task=lambda _: task,
                work=work,
            )
        )

    def sql(self, step: str, *scripts: str) -> None:
        self._run(SqlStage(stage_name(self.key, step), scripts=scripts))

    def compute(self, step: str, tables: Callable[[], Tables]) -> None:
        """Store what a function gives, under the names of tables."""
        self._run(ComputedStage(stage_name(self.key, step), tables=tables))

    def rows(self, table: str) -> pa.Table:
        own = f"SELECT * EXCLUDE (diagnosis) FROM {table} WHERE diagnosis = ?"
        return self.database.query(own, self.key)

    def has_done(self, step: str) -> bool:
        return state_of(self.database.settings, stage_name(self.key, step)) == DONE

    @contextmanager
    def on(self, model: Model, backend: BackendOptions, ray: str | None) -> Iterator["Diagnosis"]:
        """The same diagnosis, whose shards run on another model with the same layers."""
        with open_executor(model, self._job.layers, backend, ray) as executor:
            yield Diagnosis(self.key, replace(self._job, model=model, executor=executor))

    def _run(self, stage: Stage) -> None:
        if stage.state(self.database) != DONE:
            stage.run(self._job)


@contextmanager
def diagnose(
    command: str,
    model: Model,
    db: PathLike,
    *,
    data: Data,
    items: Tables,
    settings: Mapping[str, object],
    name: str | None,
    overwrite: bool,
    ray: str | None,
    backend: BackendOptions,
    layers: tuple[Layer, ...] | None = None,
) -> Iterator[Diagnosis]:
    """Begin or resume a diagnosis in the run `db`, with its `items` stored in their tables.

    SQL files read `diagnosis` and each of the `settings` with getvariable().
    """
    require_lasting(Path(db), "--db")
    sources = [Path(path) for path in listed(data)]
    name = _name_of(sources) if name is None else normalise(name)
    if not name or "/" in name:
        raise UserError(f'--name must not be empty or hold a "/", as "{name}" does.')
    key = f"{command}:{name}"
    entry = {
        "diagnosis": key,
        "command": command,
        "name": name,
        "data": json.dumps([normalise(str(path)) for path in sources], ensure_ascii=False),
        "settings": json.dumps({**settings, **({"fp16": True} if backend.fp16 else {})}),
        "items_hash": _hash_of(items),
    }
    layers = model.select_layers(None) if layers is None else layers
    with (
        open_executor(model, layers, backend, ray) as executor,
        open_for_model(Path(db), model) as database,
    ):
        if overwrite or not _resumes(database, entry):
            with database.transaction():
                _forget(database, key)
                database.append("_diagnoses", pa.Table.from_pylist([entry | {"state": RUNNING}]))
                append(database, key, items)
        database.set_variables({**settings, "diagnosis": key})
        yield Diagnosis(key, Job(database, executor, model, layers, Settings()))
        database.execute("UPDATE _diagnoses SET state = ? WHERE diagnosis = ?", DONE, key)


def _name_of(sources: Sequence[Path]) -> str:
    """A file's name without its endings. Several files go by the first, and their number."""
    first = sources[0].resolve() if sources[0].is_dir() else sources[0]
    stem = normalise(Path(re.sub(f"{SUFFIX}$", "", first.name)).stem)
    return ("stdin" if stem == "-" else stem) + (f"+{len(sources) - 1}" if sources[1:] else "")


def _hash_of(items: Tables) -> str:
    """Where the files lie, in a column `source`, plays no part."""
    return fingerprint(
        *(
            repr((table, column, rows[column].to_pylist()))
            for table, rows in items.items()
            for column in rows.column_names
            if column != "source"
        )
    )


def _resumes(database: Database, entry: dict[str, str]) -> bool:
    key = entry["diagnosis"]
    for stored in database.query("FROM _diagnoses WHERE diagnosis = ?", key).to_pylist():
        changed = {part for part in entry if stored[part] != entry[part]}
        if changed >= {"data", "items_hash"}:
            raise UserError(
                f"{database.path} already holds {key}, from {', '.join(json.loads(stored['data']))}"
                ". Give this one another --name, or replace that one with --overwrite."
            )
        if not changed - {"data"}:
            return True
        note(
            f"Replacing {key}, which had other {'settings' if 'settings' in changed else 'items'}."
        )
    return False


def _forget(database: Database, key: str) -> None:
    for table in diagnostic_tables():
        database.execute(f"DELETE FROM {table} WHERE diagnosis = ?", key)
    database.execute("DELETE FROM _shards WHERE starts_with(stage, ?)", stage_name(key, ""))
    database.execute("DELETE FROM run WHERE starts_with(key, ?)", f"stage.{stage_name(key, '')}")
