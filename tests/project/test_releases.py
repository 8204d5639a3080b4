"""Programs and files from an earlier release keep working."""

import hashlib
import json

import numpy as np
import pytest
import torch

from releases import RELEASED, public_names, recorded_names, unpack
from support import assert_same_tables, public_tables, query
from unitgloss.analysis import open_run
from unitgloss.diagnostics import score
from unitgloss.export import export_model, load_module
from unitgloss.jobs import explain
from unitgloss.report import report
from unitgloss.serving.model import load_model


def keywords_passed_on(name, part):
    """What a released function took through its **backend, **options or **training."""
    released = dict(reversed(recorded_names()))
    explain = [each for each in released["unitgloss.jobs.explain"] if not each.startswith("<")]
    if part == "**backend":
        return explain[explain.index("device") : explain.index("ray")]
    if part == "**options":
        return explain[: explain.index("sweep_only")]
    trainer, own = {
        "unitgloss.experiments.compare_depths": ("train_bytenet", {"encoder_depth"}),
        "unitgloss.experiments.study_arithmetic": ("train_arithmetic", {"cell", "seed"}),
    }[name]
    return {each for each in released[f"unitgloss.models.{trainer}"] if each[0] != "<"} - own


def test_every_released_name_is_still_there_and_in_its_place(tmp_path):
    now = public_names(tmp_path)
    for name, parts in recorded_names():
        for part in parts:
            wanted = keywords_passed_on(name, part) if part.startswith("**") else [part]
            assert set(wanted) <= set(now[name]), name
        then, today = ([p for p in each if p.startswith("<")] for each in (parts, now[name]))
        assert today[: len(then)] == then, name


def test_the_first_releases_names_are_never_rewritten():
    lines = (RELEASED / "names.txt").read_text("utf-8")
    assert hashlib.sha256(lines.encode()).hexdigest().startswith("e93ae1062560c3e3")


@pytest.fixture(params=sorted(RELEASED.glob("version*")), ids=lambda folder: folder.name)
def stored(request, tmp_path):
    return unpack(request.param, tmp_path)


def test_a_stored_run_opens_whole(stored, cli, no_figures):
    for name, tables in json.loads((stored / "rows.json").read_text()).items():
        with open_run(stored / name) as run:
            assert {table: len(run.sql(f"FROM {table}")) for table in tables} == tables
            diagnoses = [[row["diagnosis"]] for row in run.diagnoses()]
        for arguments in [[], *(diagnoses or [["conv1"], ["conv1", 0]])]:
            assert cli("show", stored / name, *arguments)[0] == 0
        assert report(stored / name, stored / f"{name}.report").exists()


def test_a_stored_run_goes_on_with_its_stored_model_as_a_new_one_would(stored):
    job, options = (stored / "classifier", stored / "corpus.csv"), {"parser": "ngram", "top_k": 3}
    resumed = explain(*job, stored / "classifier.duckdb", top_m=2, **options)
    new = explain(*job, stored / "new.duckdb", top_m=2, **options)
    # The stored run also holds the results of other commands, which the new one has not had.
    unfilled = [name for name, rows in public_tables(new).items() if not rows]
    assert_same_tables(resumed, new, leave_out=[*unfilled, "length_bias"])


def test_a_stored_checkpoint_is_the_model_that_was_exported_from_it(stored):
    again = export_model(stored / "checkpoint", stored / "again")
    assert (
        load_model(again).tokenizer.to_json() == load_model(stored / "language").tokenizer.to_json()
    )
    weights = (load_module(model).state_dict() for model in (again, stored / "language"))
    torch.testing.assert_close(*weights)
    surprisals = "SELECT surprisal FROM surprisals WHERE diagnosis LIKE 'score:%' ORDER BY ALL"
    expected = query(stored / "language.duckdb", surprisals)
    for model in (again, stored / "language"):
        found = score(model, "agreement", stored / f"{model.name}.new.duckdb", limit=4)
        np.testing.assert_allclose(query(found.db, surprisals), expected, atol=1e-4)
