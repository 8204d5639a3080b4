"""What the diagnostics share: one command on one data set, as stages of a run."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from ..analysis import open_run
from ..analysis.database import Database
from ..analysis.stage_states import DONE, RUNNING, state_of
from ..common import UserError
from ..common.files import PathLike
from ..common.hashes import fingerprint
from ..common.options import listed
from ..jobs.engine.job import Job
from ..jobs.engine.runner import update
from ..jobs.engine.stage import DriverStage, Stage, sql_stage
from ..jobs.executors import open_executor
from ..jobs.executors.ray_cluster import require_lasting
from ..jobs.runs.files import open_for_model
from ..jobs.tasks import Task
from ..serving.backend import BackendOptions
from ..serving.model import Layer, Model
from ..text.files.compression import SUFFIX
from ..text.files.paths import as_path
from ..text.normalisation import normalise
from .flags import DiagnosisFlags
from .stages import OWN_ROWS, OwnShards, Tables, append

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
    """Each of its steps is a stage that reads its items, and has its settings as parameters.

    A step names the tables that it `writes`, so that its rows go when the diagnosis is replaced.
    Where steps share a table, `rows` is the SQL condition for this one's.
    """

    def __init__(self, key: str, job: Job) -> None:
        self.key, self.database, self.model = key, job.database, job.model
        self.result = Result(job.database.path, key)
        self.parameters = job.parameters
        self._job = job

    def shards(
        self,
        step: str,
        *,
        work: str,
        writes: str,
        noun: str,
        shard_size: int,
        task: Task,
        rows: str = "true",
        **more: object,
    ) -> None:
        """Run `task` on the items of analysis/sql/work/WORK.sql, which may also read `more`."""
        kind = partial(OwnShards, noun=noun, shard_size=shard_size, task=lambda _: task, work=work)
        self._update(kind, step, [writes], rows, **more)

    def sql(self, step: str, script: str, writes: Sequence[str] = (), **more: object) -> None:
        """Run a SQL file. `more` are parameters of this step alone."""
        self._update(partial(sql_stage, script=script), step, writes, "true", **more)

    def compute(
        self, step: str, tables: Callable[[], Tables], writes: Sequence[str], rows: str = "true"
    ) -> None:
        """Store what a function gives, under the names of tables."""
        self._update(
            partial(DriverStage, fill=lambda job: append(job, tables())), step, writes, rows
        )

    def rows(self, table: str) -> pa.Table:
        own = f"SELECT * EXCLUDE (diagnosis) FROM {table} WHERE diagnosis = ?"
        return self.database.query(own, self.key)

    def has_done(self, step: str) -> bool:
        return state_of(self.database.settings, f"{self.key}/{step}") == DONE

    @contextmanager
    def on(self, model: Model, backend: BackendOptions, ray: str | None) -> Iterator["Diagnosis"]:
        """The same diagnosis, whose shards run on another model with the same layers."""
        layers = self._job.layers
        with open_executor(model, layers, backend, ray) as executor:
            yield Diagnosis(self.key, replace(self._job, opened=(model, layers, executor)))

    def _update(
        self,
        kind: Callable[..., Stage],
        step: str,
        writes: Sequence[str],
        rows: str,
        **more: object,
    ) -> None:
        job = self._job.given(**more)
        stage = kind(
            f"{self.key}/{step}",
            reads=(f"{self.key}/items",),
            parameters=tuple(job.parameters),
            writes=tuple(writes),
            rows=f"{OWN_ROWS} AND {rows}",
        )
        update(job, [stage])


@contextmanager
def diagnose(
    command: str,
    model: Model,
    db: PathLike,
    *,
    data: Data,
    items: Tables,
    settings: Mapping[str, object],
    options: DiagnosisFlags,
    layers: tuple[Layer, ...] | None = None,
) -> Iterator[Diagnosis]:
    """Begin or resume a diagnosis in the run `db`, with its `items` stored in their tables.

    SQL files read $diagnosis, and each of the `settings` as $name.
    """
    require_lasting(Path(db), "--db")
    name, overwrite = options.get("name"), options.get("overwrite", False)
    backend = BackendOptions.from_flags(**options)
    sources = list(map(as_path, listed(data)))
    name = _name_of(sources) if name is None else normalise(name)
    if not name or "/" in name:
        raise UserError(f'--name must not be empty or hold a "/", as "{name}" does.')
    key = f"{command}:{name}"
    settings = {**settings, **({"fp16": True} if backend.fp16 else {})}
    entry = {
        "command": command,
        "name": name,
        "data": json.dumps([normalise(str(path)) for path in sources], ensure_ascii=False),
        "settings": json.dumps(settings),
        "items_hash": _hash_of(items),
    }
    tables = {"_diagnoses": pa.Table.from_pylist([entry | {"state": RUNNING}]), **items}
    stage = DriverStage(
        f"{key}/items",
        parameters=(*settings, "diagnosis", "items_hash"),
        writes=tuple(tables),
        rows=OWN_ROWS,
        fill=partial(append, tables=tables),
    )
    layers = model.select_layers(None) if layers is None else layers
    with (
        open_executor(model, layers, backend, options.get("ray")) as executor,
        open_for_model(Path(db), model) as database,
    ):
        if not overwrite:
            _refuse_other_data(database, key, entry)
        job = Job(database, {**settings, "diagnosis": key}, (model, layers, executor))
        update(job.given(items_hash=entry["items_hash"]), [stage], afresh=overwrite)
        yield Diagnosis(key, job)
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


def _refuse_other_data(database: Database, key: str, entry: dict[str, str]) -> None:
    """Files that were edited, or moved, are the same data. Others that share their name are not."""
    for stored in database.query("FROM _diagnoses WHERE diagnosis = ?", key).to_pylist():
        if all(stored[part] != entry[part] for part in ("data", "items_hash")):
            raise UserError(
                f"{database.path} already holds {key}, from {', '.join(json.loads(stored['data']))}"
                ". Give this one another --name, or replace that one with --overwrite."
            )
