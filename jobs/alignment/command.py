"""`explain` and `sweep`: a model and a corpus in, a run database out."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Unpack

from ...common import UserError
from ...common.files import PathLike
from ...common.option_types import (
    INT32,
    Count,
    File,
    Folder,
    Integer,
    Names,
    Range,
    Spelling,
    Units,
)
from ...common.options import checked, with_options_of
from ...concepts.matcher import splitting_words
from ...serving.backend import BackendOptions
from ...serving.model import load_model
from ...text.corpus import Corpus
from ..executors.ray_cluster import require_lasting
from ..runs.corpus_options import NewRunFlags, stream_corpus
from ..runs.files import Subject
from ..runs.preprocessing import preprocess_entries
from .job import run_job
from .stages import Settings

Rank = Annotated[int, Range(1, 100_000)]


@checked
def explain(
    model: PathLike,
    corpus: Corpus,
    db: File,
    *,
    layers: Names | None = None,
    units: Units | None = None,
    pool: Literal["mean", "max"] = "mean",
    top_k: Rank = 10,
    top_m: Rank = 3,
    score: Literal["doa", "grounded"] = "doa",
    repeats: Count | None = None,
    parser: str = "builtin",
    morphemes: Literal["builtin", "corpus"] = "builtin",
    seed: Integer = 0,
    keep: Annotated[int | str, Spelling("all|N")] = "all",
    append: bool = False,
    overwrite: bool = False,
    shards: Folder | None = None,
    sweep_only: Annotated[bool, Spelling(python_only=True)] = False,
    **options: Unpack[NewRunFlags],
) -> Path:
    """Find the concepts of each unit of a model, and return the path of the run.

    Args:
        model: A model directory, or a name in model_repository/.
        corpus: Files, folders, or - for standard input. In Python, also an iterable of texts.
        db: The run database. An unfinished one resumes.
        layers: The layers to analyse, or "all". By default, those that the model names.
        units: Analyse only these units, such as block3:17,block2:4.
        pool: Whether a unit's activation on a text is its mean over the positions, or its peak.
        top_k: How many top texts to keep for each unit.
        top_m: How many concepts to find for each unit.
        score: Choose concepts by their degree of alignment, or also by how they predict real text.
        repeats: How many copies of a candidate concept make its synthetic text. By default, as many
            as fill the corpus's mean length.
        parser: What finds phrases: builtin, ngram or benepar:NAME_OR_PATH.
        morphemes: Use the bundled English Morfessor model, or train one on the corpus.
        seed: For random samples of the texts.
        keep: Store the activations of only this many random texts. Top texts, ranges and DoA stay
            exact. Selectivity and evidence become estimates.
        append: Add the corpus to that of the run in `db`. Only the new texts are swept.
        overwrite: Start afresh, and replace the run in `db`.
        shards: Workers write the activations to this folder, as Parquet files.
        sweep_only: Stop after the top texts, as `sweep` does.
    """
    for flag, path in (("--db", db), ("--shards", shards or db)):
        require_lasting(Path(path), flag)
    if (kept := _sample_size(keep)) and shards is not None:
        raise UserError("With --keep, the database holds the few activations. Leave out --shards.")
    backend = BackendOptions.from_flags(**options)
    loaded = load_model(model)
    chosen = tuple(replace(layer, pool=pool) for layer in loaded.select_units(layers, units)[0])
    settings = Settings(top_k, top_m, parser, morphemes, seed, score, repeats or 0)
    settings = replace(
        settings,
        keep=kept,
        pool=None if pool == "mean" else pool,
        matching="tokens" if splitting_words(loaded.tokenizer) else None,
    )
    texts = stream_corpus(corpus, options)
    if not sweep_only:  # a wrong name fails now, and not after the sweep
        settings = settings.with_installed_parser()
    run_job(
        Subject(loaded, chosen, texts, model, preprocess_entries(options["preprocess"])),
        Path(db),
        settings,
        backend,
        options["ray"],
        shards=Path(shards) if shards else None,
        append=append,
        overwrite=overwrite,
        sweep_only=sweep_only,
    )
    return Path(db)


def _sample_size(keep: int | str) -> int | None:
    if keep == "all":
        return None
    if not re.fullmatch("[0-9]{1,10}", str(keep)) or not 1 <= int(keep) <= INT32:
        raise UserError(f'--keep is all, or a number of texts from 1 to {INT32:,}, not "{keep}".')
    return int(keep)


@with_options_of(explain)
def sweep(model: PathLike, corpus: Corpus, db: PathLike, **options: Any) -> Path:
    """Store activations and top texts only, and return the path of the run.

    The options are those of `explain`, which can go on from here. Those about concepts have no
    effect until then.
    """
    return explain(model, corpus, db, **options, sweep_only=True)
