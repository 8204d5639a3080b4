"""The whole job: a model and a corpus in, a run database out."""

import shutil
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rich.filesize import decimal

from ..analysis.database import Database
from ..common import UserError
from ..common.errors import require_at_least
from ..common.files import PathLike
from ..common.progress import note
from ..concepts.parsers import load_parser
from ..serving import load_model
from ..serving.embedded import EmbeddedBackend
from ..serving.inference import Inference
from ..text.columns import Column, Columns
from ..text.corpus import Corpus, read_corpus
from .executor import LocalExecutor
from .loading import CorpusStream
from .resuming import clear_outdated, open_database
from .stage import DONE, Job, Settings
from .stages import EXPLAIN, SWEEP

BYTES_PER_ACTIVATION = 4
BYTES_PER_TOP_TEXT = 2500  # its candidates and their DoA, for a text of 300 characters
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
    settings = Settings(top_k, top_m, parser, morphemes, seed)
    stages = SWEEP if sweep_only else EXPLAIN
    loaded = load_model(model)
    analysed = loaded.select_layers(layers)
    if not sweep_only:
        load_parser(parser)  # a wrong name should fail now, and not after the sweep
    columns = Columns.from_options(text_column, label_column, id_column)
    texts = CorpusStream(read_corpus(corpus, columns, format, limit))

    with (
        closing(LocalExecutor(Inference(loaded, EmbeddedBackend(loaded)))) as executor,
        open_database(Path(db), loaded, analysed, texts, overwrite) as database,
    ):
        clear_outdated(database, stages, settings)
        database.set_variables(asdict(settings))
        _check_disk(database, 0 if sweep_only else top_k)
        for stage in stages:
            if stage.state(database) != DONE:
                stage.run(Job(database, executor, analysed, settings))
        _warn_of_non_finite(database)
    return Path(db)


def sweep(model: PathLike, corpus: Corpus, db: PathLike, **options: Any) -> Path:
    """Store activations and top texts only. The options are those of `explain`, which can go on
    from here."""
    return explain(model, corpus, db, **options, sweep_only=True)


def _check_disk(database: Database, top_k: int) -> None:
    """Before a sweep, say what the run will take, and refuse one that cannot fit."""
    texts = database.value("SELECT count(*) FROM texts")
    units = database.value("SELECT sum(units) FROM layers")
    if not (left := texts * units - database.value("SELECT count(*) FROM _activations")):
        return
    needed = round(left * BYTES_PER_ACTIVATION + units * min(top_k, texts) * BYTES_PER_TOP_TEXT)
    free = shutil.disk_usage(database.path.resolve().parent).free
    message = f"{texts:,} texts by {units:,} units need about {decimal(needed)} of disk"
    if needed > free:
        raise UserError(
            f"{message}, and {decimal(free)} is free. Make room, or use --limit or --layers."
        )
    note(f"{message} ({decimal(free)} is free).")


def _warn_of_non_finite(database: Database) -> None:
    missing = "SELECT count(DISTINCT text_id) FROM activations WHERE activation IS NULL"
    if texts := database.value(missing):
        note(f"Warning: the model gave NaN or infinity for {texts:,} texts. Those values are NULL.")
