"""The whole job: a model and a corpus in, a run database out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...common import UserError
from ...common.errors import require_at_least
from ...common.files import PathLike
from ...common.user_code import Preprocess
from ...concepts.parsers import load_parser
from ...serving.backend import BackendOptions
from ...serving.model import load_model
from ...text.corpus import Corpus, first_rows, read_corpus, rows_with_targets
from ...text.files.columns import Column, Columns
from ..executors.ray_cluster import require_lasting
from ..runs.files import Subject
from ..runs.preprocessing import preprocess_entries
from ..runs.texts import CorpusStream
from .job import run_job
from .stages import Settings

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
    split_column: Column | None = None,
    splits: str | Sequence[str] | None = None,
    format: str | None = None,
    preprocess: Preprocess | None = None,
    targets: PathLike | None = None,
    score: str = "doa",
    repeats: int | None = None,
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
    require_at_least(1, top_k=top_k, top_m=top_m, limit=limit, repeats=repeats)
    if max(top_k, top_m) > MOST_RANKS:
        raise UserError(f"--top-k and --top-m must be at most {MOST_RANKS:,}.")
    if morphemes not in ("builtin", "corpus"):
        raise UserError(f'--morphemes is builtin or corpus, not "{morphemes}".')
    if score not in ("doa", "grounded"):
        raise UserError(f'--score is doa or grounded, not "{score}".')
    for flag, path in (("--db", db), ("--shards", shards or db)):
        require_lasting(Path(path), flag)
    settings = Settings(top_k, top_m, parser, morphemes, seed, score, repeats or 0)
    backend = BackendOptions.from_flags(
        device,
        fp16,
        triton,
        triton_model=triton_model,
        triton_version=triton_version,
        triton_tls=triton_tls,
        triton_ca=triton_ca,
        triton_authorization=triton_authorization,
        triton_requests=triton_requests,
        triton_timeout=triton_timeout,
    )
    loaded = load_model(model)
    columns = Columns.from_options(text_column, label_column, id_column, split_column)
    if targets is None:
        rows = read_corpus(corpus, columns, format, limit, preprocess, splits)
    elif splits is not None:
        raise UserError("With --targets, the corpus is one file. Leave out --splits.")
    else:
        rows = first_rows(rows_with_targets(corpus, targets), limit, preprocess)
    if not sweep_only:
        load_parser(parser)  # a wrong name should fail now, and not after the sweep
    run_job(
        Subject(
            loaded,
            loaded.select_layers(layers),
            CorpusStream(rows),
            model,
            preprocess_entries(preprocess),
        ),
        Path(db),
        settings,
        backend,
        ray,
        shards=Path(shards) if shards else None,
        overwrite=overwrite,
        sweep_only=sweep_only,
    )
    return Path(db)


def sweep(model: PathLike, corpus: Corpus, db: PathLike, **options: Any) -> Path:
    """Store activations and top texts only. The options are those of `explain`, which can go on
    from here."""
    return explain(model, corpus, db, **options, sweep_only=True)
