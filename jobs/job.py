"""The whole job: a model and a corpus in, a run database out."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..analysis.database import Database
from ..common import UserError
from ..common.errors import require_at_least
from ..common.files import PathLike
from ..common.progress import note
from ..concepts.parsers import load_parser
from ..serving import load_model
from ..serving.backend import BackendOptions
from ..serving.triton.options import TritonOptions
from ..text.columns import Column, Columns
from ..text.corpus import Corpus, read_corpus
from .budgets import check_disk, megabytes_per_core
from .executor import open_executor
from .loading import CorpusStream
from .ray_cluster import require_lasting
from .resuming import Subject, clear_outdated, open_database
from .stage import DONE, Job, Settings
from .stages import choose_stages

MOST_RANKS = 100_000  # of K and M


def explain(
    model: PathLike,
    corpus: Corpus,
    db: PathLike,
    *,
    layers: str | Sequence[str] | None = None,
    top_k: int = 10,
    top_m: int = 3,
    limit: int | None = None,
    text_column: Column | Sequence[Column] | None = None,
    label_column: Column | None = None,
    id_column: Column | None = None,
    format: str | None = None,
    parser: str = "builtin",
    morphemes: str = "builtin",
    seed: int = 0,
    overwrite: bool = False,
    device: str = "cpu",
    fp16: bool = False,
    triton: str | Sequence[str] | None = None,
    triton_model: str | None = None,
    triton_version: int | None = None,
    triton_tls: bool = False,
    triton_ca: PathLike | None = None,
    triton_authorization: str | None = None,
    triton_requests: int = 8,
    triton_timeout: int = 120,
    ray: str | None = None,
    shards: PathLike | None = None,
    sweep_only: bool = False,
) -> Path:
    """Find the concepts of each unit of `model` in `corpus`, and return the path of the run, `db`.

    The same call again resumes. `corpus` is a path, a list of paths or an iterable of texts.
    `unitgloss explain --help` describes the options, and `stages.py` lists the steps.
    """
    require_at_least(1, top_k=top_k, top_m=top_m, limit=limit)
    if max(top_k, top_m) > MOST_RANKS:
        raise UserError(f"--top-k and --top-m must be at most {MOST_RANKS:,}.")
    if morphemes not in ("builtin", "corpus"):
        raise UserError(f'--morphemes is builtin or corpus, not "{morphemes}".')
    for flag, path in (("--db", db), ("--shards", shards or db)):
        require_lasting(Path(path), flag)
    settings = Settings(top_k, top_m, parser, morphemes, seed)
    server = TritonOptions.from_flags(
        triton,
        model=triton_model,
        version=triton_version,
        tls=triton_tls,
        ca=triton_ca,
        authorization=triton_authorization,
        requests=triton_requests,
        timeout=triton_timeout,
    )
    backend = BackendOptions(device, fp16, server)
    loaded = load_model(model)
    rows = read_corpus(
        corpus, Columns.from_options(text_column, label_column, id_column), format, limit
    )
    subject = Subject(loaded, loaded.select_layers(layers), CorpusStream(rows), fp16)
    if not sweep_only:
        load_parser(parser)  # a wrong name should fail now, and not after the sweep

    with (
        open_executor(loaded, subject.layers, backend, ray) as executor,
        open_database(Path(db), subject, Path(shards) if shards else None, overwrite) as database,
    ):
        stages = choose_stages(sweep_only, to_files=database.shard_files is not None)
        clear_outdated(database, stages, settings)
        database.set_variables(asdict(settings))
        if stages[0].state(database) != DONE:
            check_disk(database, 0 if sweep_only else top_k)
        for stage in stages:
            if stage.state(database) != DONE:
                database.limit_memory(megabytes_per_core(stage, subject.layers, top_k))
                stage.run(Job(database, executor, subject.layers, settings))
        _warn_of_non_finite(database)
    return Path(db)


def sweep(model: PathLike, corpus: Corpus, db: PathLike, **options: Any) -> Path:
    """Store activations and top texts only. The options are those of `explain`, which can go on
    from here."""
    return explain(model, corpus, db, **options, sweep_only=True)


def _warn_of_non_finite(database: Database) -> None:
    missing = "SELECT count(DISTINCT text_id) FROM activations WHERE activation IS NULL"
    if texts := database.value(missing):
        note(f"Warning: the model gave NaN or infinity for {texts:,} texts. Those values are NULL.")
