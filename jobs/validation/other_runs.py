"""The checks that need a run of their own, which is kept beside the one that they check."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from ...analysis import open_run
from ...analysis.stage_states import DONE, key_of
from ...common import UserError
from ...common.files import atomic
from ...common.progress import note
from ...serving.backend import BackendOptions
from ...serving.graphs.untrained import FITTING_TEXTS, untrained_twin
from ...serving.model import Model, load_model
from ...text.corpus import Row
from ..alignment.stages import match_concepts
from ..engine.runner import run_job, run_stages
from ..engine.stage import Job
from ..runs.files import Occupied, Subject
from ..runs.texts import CHUNK, CorpusStream
from .stages import SECOND_CORPUS, TWIN

MATCHING_SHARD = 2048
JUDGED = key_of(SECOND_CORPUS.name, "corpus_hash")  # that of the corpus behind `second_evidence`


def check_twin(job: Job, backend: BackendOptions, ray: str | None, overwrite: bool) -> None:
    """Run the same job on the model's untrained twin, and copy its scores."""
    if TWIN.state(job.database) == DONE:
        return
    folder, db = _beside(job, "twin"), _beside(job, "twin.duckdb")
    twin, outdated = _twin_of(job, folder)
    if backend.triton is not None:
        note("The twin is made from this corpus, so Triton does not have it. It runs without.")
    texts = job.database.query(f"SELECT {', '.join(Row._fields)} FROM texts ORDER BY text_id")
    note(f"Explaining the untrained twin, into {db}.")
    subject = Subject(twin, job.layers, _stream(texts.to_batches(CHUNK)), backend.fp16)
    overwrite = overwrite or _holds(db, "model_hash", outdated)
    backend = replace(backend, triton=None)
    with _own_file(db):
        run_job(subject, db, job.settings, backend, ray, model_path=folder, overwrite=overwrite)
    with job.database.attached(db):
        run_stages(job, [TWIN])


def check_second_corpus(
    job: Job, rows: Iterable[Row], backend: BackendOptions, ray: str | None, overwrite: bool
) -> None:
    """Sweep another corpus, and judge this run's labels on it."""
    database, db = job.database, _beside(job, "second.duckdb")
    stored, corpus = database.settings, CorpusStream(rows)
    # Kept, as its hash decides what is done with it, and a pipe can be read only once.
    chunks = [pa.record_batch([*zip(*chunk, strict=True)], Row._fields) for chunk in corpus]
    digest, earlier = corpus.hash(), stored.get("second_corpus_hash")
    if not overwrite and SECOND_CORPUS.state_in(stored) == DONE and stored.get(JUDGED) == digest:
        note("The labels have been judged on this second corpus already.")
        return
    note(f"Sweeping the second corpus, into {db}.")
    subject = Subject(job.model, job.layers, _stream(chunks), backend.fp16)
    overwrite = overwrite or (digest != earlier and _holds(db, "corpus_hash", earlier))
    with _own_file(db):
        run_job(subject, db, job.settings, backend, ray, overwrite=overwrite, sweep_only=True)
    with database.attached(db):
        count = database.value("SELECT count(*) FROM other.texts")
        shared = database.value("SELECT count(*) FROM other.texts SEMI JOIN texts USING (text)")
        database.record({"second_corpus_hash": digest})
        if shared == count:
            raise UserError("Every text of the second corpus is in the first. Give other texts.")
        if shared:
            note(f"Texts of the second corpus that are in the first too, and left out: {shared:,}.")
        database.execute("CREATE TEMPORARY TABLE judged_occurrences AS FROM occurrences LIMIT 0")
        texts = "SELECT text_id, left(text, seen) AS text FROM other._texts WHERE text_id // ? = ?"
        shards = (
            database.query(texts, MATCHING_SHARD, shard)
            for shard in range(-(-count // MATCHING_SHARD))
        )
        for found in job.executor.map(match_concepts("alignments", job), shards):
            database.append("judged_occurrences", found)
        files = database.value("SELECT value FROM other.run WHERE key = 'corpus'")
        with database.transaction():
            SECOND_CORPUS.clear(database)
            database.record({"second_corpus": files, JUDGED: digest})
        run_stages(job, [SECOND_CORPUS])


def _twin_of(job: Job, folder: Path) -> tuple[Model, str | None]:
    """The twin in `folder`, and the hash of the outdated one whose place it has taken, if any."""
    stored = job.database.settings
    made_for = {name: stored[name] for name in ("model_hash", "corpus_hash", "layers", "seed")}
    earlier = None
    if folder.exists():
        with suppress(UserError):
            earlier = load_model(folder)
        if earlier is None or "twin_for" not in earlier.origin:
            raise UserError(f"The twin would go in {folder}, which holds something else. Move it.")
        if earlier.origin["twin_for"] == made_for:
            return earlier, None
    sample = "SELECT text FROM texts JOIN _draws USING (text_id) WHERE draw < ? ORDER BY draw"
    texts = job.database.query(sample, FITTING_TEXTS)["text"].to_pylist()
    twin = untrained_twin(job.model, texts, job.settings.seed % 2**63)
    with atomic(folder) as draft:
        replace(twin, origin=twin.origin | {"twin_for": made_for}).save(draft)
    return load_model(folder), earlier.hash if earlier else None


def _stream(chunks: Iterable[pa.RecordBatch]) -> CorpusStream:
    return CorpusStream(Row(**row) for chunk in chunks for row in chunk.to_pylist())


@contextmanager
def _own_file(db: Path) -> Iterator[None]:
    """The user did not name this file, and so cannot be told to name another."""
    try:
        yield
    except Occupied as error:
        mend = "Move it." if db.is_dir() else "Move it, or give --overwrite."
        raise UserError(f"{error.finding} This check keeps its own run there. {mend}") from error


def _holds(db: Path, key: str, value: str | None) -> bool:
    """Whether the file is the run that an earlier check left there, and so may be replaced."""
    with suppress(UserError), open_run(db) as run:
        return run.settings[key] == value
    return False


def _beside(job: Job, suffix: str) -> Path:
    path = job.database.path
    return path.with_name(f"{path.name.removesuffix('.duckdb')}.{suffix}")
