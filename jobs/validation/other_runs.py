"""The checks that need a run of their own, which is kept beside the one that they check."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...analysis import open_run
from ...analysis.evidence import judge
from ...analysis.stage_records import StageRecord
from ...common import UserError
from ...common.files import atomic
from ...common.progress import note
from ...serving.backend import BackendOptions
from ...serving.graphs.untrained import FITTING_TEXTS, untrained_twin
from ...serving.model import Layer, Model, load_model
from ...text.rows import Row
from ..alignment.job import run_job
from ..alignment.stages import Settings, match_concepts
from ..engine.job import Job
from ..engine.runner import update
from ..engine.stage import DriverStage, sql_stage
from ..glosses.stages import update_glosses
from ..runs.files import Occupied, Subject, open_job
from ..runs.finished import layers_of
from ..runs.texts import CHUNK, CorpusStream

MATCHING_SHARD = 2048

Work = Callable[..., None]
"""Takes a subject and a path, with `backend`, `ray` and `overwrite`, and makes that run."""


@dataclass(frozen=True)
class OtherRuns:
    backend: BackendOptions
    ray: str | None
    overwrite: bool  # whatever lies where such a run is kept

    def check_twin(self, job: Job) -> None:
        """Run the same job on the model's untrained twin, and copy its scores."""
        stage = sql_stage(
            "twin",
            "validation/twin",
            reads=("selectivity", "evidence"),
            writes=("twin",),
            around=self._explained_twin,
        )
        update(job, [stage])

    def check_twin_glosses(self, job: Job) -> None:
        """Gloss the model's untrained twin as the model was, and copy its scores."""
        if job.database.stages["glosses"].parameters.get("dictionary_hash"):
            note("A dictionary was made for the trained model, so its features have no twin.")
            return
        stage = sql_stage(
            "twin_glosses",
            "glosses/twin",
            reads=("glosses",),
            writes=("twin_glosses",),
            around=self._glossed_twin,
        )
        update(job, [stage])

    def check_second_corpus(self, job: Job, rows: Iterable[Row]) -> None:
        """Sweep another corpus, and judge this run's labels on it."""
        corpus = CorpusStream(rows)
        # Kept, as its hash decides what is done with it, and a pipe can be read only once.
        chunks = [pa.record_batch([*zip(*chunk, strict=True)], Row._fields) for chunk in corpus]
        stage = DriverStage(
            "second_corpus",
            reads=("alignments", "match"),
            parameters=("second_corpus_hash", "matching"),  # the hash is after --preprocess
            writes=("_second_evidence",),
            shown=True,
            around=partial(self._second_attached, chunks=chunks),
            fill=_judge_second,
        )
        if not update(job.given(second_corpus_hash=corpus.hash()), [stage], self.overwrite):
            note("The labels have been judged on this second corpus already.")

    @contextmanager
    def _explained_twin(self, job: Job) -> Iterator[None]:
        settings = Settings.of(job.database.settings)
        work = partial(run_job, settings=settings.with_installed_parser())
        with self._twin_attached(job, job.layers, settings.seed, "Explaining", work):
            version = "SELECT any_value(value) FROM other.run WHERE key = 'parser_hash'"
            if settings.parser == "builtin" and job.database.value(version) != settings.parser_hash:
                note(
                    "Warning: the run and its twin have phrases from different versions of the "
                    "built-in parser. To compare like with like, make the run anew."
                )
            yield

    def _glossed_twin(self, job: Job) -> AbstractContextManager[None]:
        parameters = job.database.stages["glosses"].parameters

        def work(subject: Subject, db: Path, **how: Any) -> None:
            with open_job(subject, db, **how) as other:
                update_glosses(other.given(**parameters))

        layers = layers_of(job.model, parameters)
        return self._twin_attached(job, layers, parameters["seed"], "Glossing", work)

    @contextmanager
    def _twin_attached(
        self, job: Job, layers: tuple[Layer, ...], seed: int, doing: str, work: Work
    ) -> Iterator[None]:
        folder, db = _beside(job, "twin"), _beside(job, "twin.duckdb")
        twin = _twin_of(job, folder, seed)
        if self.backend.triton is not None:
            note("The twin is made from this corpus, so Triton does not have it. It runs without.")
        texts = job.database.query(f"SELECT {', '.join(Row._fields)} FROM texts ORDER BY text_id")
        note(f"{doing} the untrained twin, into {db}.")
        replace(self, backend=replace(self.backend, triton=None))._run(
            work,
            db,
            lambda: Subject(twin, layers, _stream(texts.to_batches(CHUNK)), folder),
            left_by_version_1={"model": twin.name},
        )
        with job.database.attached(db):
            yield

    @contextmanager
    def _second_attached(self, job: Job, chunks: list[pa.RecordBatch]) -> Iterator[None]:
        db = _beside(job, "second.duckdb")
        note(f"Sweeping the second corpus, into {db}.")
        settings = replace(Settings.of(job.database.settings), keep=None)
        self._run(
            partial(run_job, settings=settings, sweep_only=True),
            db,
            lambda: Subject(job.model, job.layers, _stream(chunks)),
            left_by_version_1={"corpus_hash": job.database.settings.get("second_corpus_hash", "")},
        )
        with job.database.attached(db):
            yield

    def _run(
        self,
        work: Work,
        db: Path,
        subject: Callable[[], Subject],
        left_by_version_1: dict[str, str],
    ) -> None:
        """Begin or resume the run in `db`. One that an earlier check left there is replaced if it
        is of something else. It is known by its mark, or by the entry `left_by_version_1`."""
        mark = {"made_by": "validate"}

        def run(overwrite: bool) -> None:
            marked = replace(subject(), entries=mark)
            work(marked, db, backend=self.backend, ray=self.ray, overwrite=overwrite)

        try:
            run(self.overwrite)
        except Occupied as error:
            if not _holds_any(db, mark | left_by_version_1):
                # The user did not name this file, and so cannot be told to name another.
                fix = "Move it." if db.is_dir() else "Move it, or give --overwrite."
                raise UserError(
                    f"{error.finding} This check keeps its own run there. {fix}"
                ) from error
            run(overwrite=True)


def _judge_second(job: Job) -> None:
    """On the attached run's texts, less those of this run."""
    database = job.database
    count = database.value("SELECT count(*) FROM other.texts")
    shared = database.value("SELECT count(*) FROM other.texts SEMI JOIN texts USING (text)")
    if shared == count:
        raise UserError("Every text of the second corpus is in the first. Give other texts.")
    if shared:
        note(f"Texts of the second corpus that are in the first too, and left out: {shared:,}.")
    database.execute("CREATE TEMPORARY TABLE second_occurrences AS FROM occurrences LIMIT 0")
    texts = "SELECT text_id, left(text, seen) AS text FROM other._texts WHERE text_id // ? = ?"
    shards = (database.query(texts, MATCHING_SHARD, n) for n in range(-(-count // MATCHING_SHARD)))
    for found in job.executor.map(match_concepts("alignments", job), shards):
        database.append("second_occurrences", found)
    judge(
        database,
        run="other",
        texts="SELECT text_id FROM other.texts ANTI JOIN (SELECT text FROM texts) USING (text)",
        labels="FROM alignments",
        occurrences="FROM second_occurrences",
    )
    database.execute("INSERT INTO _second_evidence FROM verdicts")
    files = database.value("SELECT value FROM other.run WHERE key = 'corpus'")
    database.record({"second_corpus": files})


def _twin_of(job: Job, folder: Path, seed: int) -> Model:
    """The twin in `folder`. It is made anew unless it was made from the same sample of texts."""
    made_for = StageRecord.of(
        "draws", {"seed": seed}, [job.database.stages["texts"]], ()
    ).fingerprint
    if folder.exists():
        earlier = None
        with suppress(UserError):
            earlier = load_model(folder)
        if earlier is None or "twin_for" not in earlier.origin:
            raise UserError(f"The twin would go in {folder}, which holds something else. Move it.")
        alike = earlier.is_transformer == job.model.is_transformer  # version 1 did not record it
        if earlier.origin["twin_for"] == made_for and alike:
            return earlier
    sample = "SELECT text FROM texts ORDER BY md5(? || ':' || text_id) LIMIT ?"  # as draws.sql does
    texts = job.database.query(sample, str(seed), FITTING_TEXTS)["text"].to_pylist()
    twin = untrained_twin(job.model, texts, seed % 2**63)
    with atomic(folder) as draft:
        replace(twin, origin=twin.origin | {"twin_for": made_for}).save(draft)
    return load_model(folder)


def _stream(chunks: Iterable[pa.RecordBatch]) -> CorpusStream:
    return CorpusStream(Row(**row) for chunk in chunks for row in chunk.to_pylist())


def _holds_any(db: Path, entries: dict[str, str]) -> bool:
    with suppress(UserError), open_run(db) as run:
        return bool(run.settings.items() & entries.items())
    return False


def _beside(job: Job, suffix: str) -> Path:
    path = job.database.path
    return path.with_name(f"{path.name.removesuffix('.duckdb')}.{suffix}")
