"""Reproducing the paper, from training to studies, on the data in a given folder."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..analysis import open_run
from ..common import UserError
from ..common.errors import require_extra
from ..common.files import PathLike, atomic
from ..common.folders import publishing
from ..common.option_types import Cap, File, Folder, Names
from ..common.options import checked, comma_listed
from ..common.progress import note
from ..common.spreadsheets import save_csv
from ..common.training_flags import Epochs
from ..export import export_model
from ..jobs import explain, study, validate
from ..serving.model import load_model
from .paper_data import AUTHORS_REPEATS, PAPERS_SETS, SETS, DataSet

SMALLER_CORPUS = 5000  # texts
CONTROLS_STUDIES = ["granularity", "concepts_per_layer", "loss_correlation"]


@checked
def reproduce(
    data: PathLike,
    out: Folder,
    *,
    sets: Names | None = None,
    vectors: File | None = None,
    causes: bool = False,
    epochs: Epochs | None = None,
    limit: Cap | None = None,
    parser: str = "builtin",
) -> pa.Table:
    """Train, explain, validate and study the paper's models, and return a row for each run.

    Args:
        data: A folder laid out as in docs/results/units.md.
        out: The folder for models, runs and CSV files. The same call resumes.
        sets: The data sets, such as ag_news or europarl. By default, the paper's seven.
        vectors: Word vectors, for the studies that need them.
        causes: Also try less data, ten repeats of each candidate, and padding.
        epochs: The most epochs to train for. By default, each set's own number.
        limit: Take only this many distinct texts of each set.
        parser: What finds phrases: builtin, ngram or benepar:NAME_OR_PATH.
    """
    require_extra("torch", "Reproducing the paper")
    data, out, names = Path(data), Path(out), comma_listed(sets or PAPERS_SETS)
    if unknown := [name for name in names if name not in SETS]:
        raise UserError(f'There is no set "{unknown[0]}". The sets are {", ".join(SETS)}.')
    if vectors is not None and not Path(vectors).is_file():
        raise UserError(f"There is no file {vectors}.")
    # First, so that missing data is reported before hours of training.
    data_sets = {name: SETS[name](data, out / name) for name in names}

    rows = []
    for name, data_set in data_sets.items():
        note(f"Set {name}")
        training = {"limit": limit} | ({"epochs": epochs} if epochs else {})
        model = _model(data_set, out / name, training)
        findings, correlations = [], []
        for run, db in _runs(data_set, model, limit, parser, causes):
            _study(run, db, vectors)
            findings += _query("findings", db, set=name, run=run)
            correlations += _query("correlations", db, set=name, run=run)
        with publishing(out / name, "findings") as draft:
            save_csv(pa.Table.from_pylist(findings), draft / "findings.csv")
            save_csv(pa.Table.from_pylist(correlations), draft / "correlations.csv")
        rows += findings
    return pa.Table.from_pylist(rows)


def _study(run: str, db: Path, vectors: PathLike | None) -> None:
    """Controls get only the studies that are set beside the trained model's."""
    if run != "grounded":
        few = CONTROLS_STUDIES + ["concept_distance"] * (vectors is not None)
        study(
            db, None if run == "trained" else few, out=db.with_suffix(".studies"), vectors=vectors
        )


def _query(script: str, db: Path, **first_columns: str) -> list[dict[str, Any]]:
    with open_run(db) as opened:
        rows = opened.sql(Path(__file__).with_name(f"{script}.sql").read_text("utf-8"))
    return [first_columns | row for row in rows.to_pylist()]


def _model(data_set: DataSet, folder: Path, training: dict[str, Any]) -> Path:
    if (folder / "model").exists():
        note(f"Taking {folder / 'model'} as it is. To train afresh, give another --out.")
    else:
        data_set.train(out=folder / "checkpoint", **training)
        export_model(folder / "checkpoint", folder / "model")
    if data_set.length is None:
        return folder / "model"
    return _padded(folder / "model", data_set.length)


def _runs(
    data_set: DataSet, model: Path, limit: int | None, parser: str, causes: bool
) -> Iterator[tuple[str, Path]]:
    """Finish each run in turn, and yield its name and its file."""
    folder, second = model.parent, data_set.second_corpus
    job = partial(explain, limit=limit, parser=parser, **data_set.corpus)

    db, grounded = job(model=model, db=folder / "run.duckdb"), folder / "grounded.duckdb"
    if second and not grounded.exists():  # copying saves a second sweep
        with atomic(grounded) as draft:
            shutil.copyfile(db, draft)
    yield "trained", validate(db, checks="twin", **second)
    yield "untrained twin", folder / "run.twin.duckdb"
    if second:
        job(model=model, db=grounded, score="grounded")
        yield "grounded", validate(grounded, checks="none", **second)

    if causes:
        job = partial(job, limit=min(limit or SMALLER_CORPUS, SMALLER_CORPUS))
        yield "smaller corpus", job(model=model, db=folder / "smaller.duckdb")
        job = partial(job, repeats=AUTHORS_REPEATS)
        yield "and ten repeats", job(model=model, db=folder / "repeats.duckdb")
        yield "and padding", job(model=_padded(model), db=folder / "padded.duckdb")


def _padded(model: Path, length: int | None = None) -> Path:
    """A copy of the model that cuts or pads each text to `length`, or else to its own limit.

    The padding counts in the mean.
    """
    if not (padded := model.with_name("padded")).exists():
        loaded = load_model(model)
        length = length or loaded.max_length
        with atomic(padded) as draft:
            replace(loaded, min_length=length, max_length=length).save(draft)
    return padded
