"""The command that reproduces the paper, on a made-up data folder."""

import csv
import gzip
import shutil

import numpy as np
import pytest

from support import query, small_corpus
from unitgloss.experiments import paper_data, reproduce
from unitgloss.models.bytenet.network import PRESETS
from unitgloss.serving.model import load_model
from unitgloss.text.parallel_corpus import read_parallel

pytestmark = pytest.mark.slow


@pytest.fixture
def data(tmp_path, classifier):
    """The classifier's model is put in its place, which spares training a VDCNN."""
    folder = tmp_path / "data"
    (folder / "yelp_polarity").mkdir(parents=True)
    for seed, part in enumerate(("train", "test")):
        texts = [
            f"{text} {'bcdfghjkpq'[n % 10] * 4}" for n, text in enumerate(small_corpus(300, seed))
        ]
        rows = [f"{1 + ('river' in text)},{text}\n" for text in texts]
        (folder / "yelp_polarity" / f"{part}.csv.gz").write_bytes(
            gzip.compress("".join(rows).encode())
        )
    shutil.copytree(classifier.folder, tmp_path / "out" / "yelp_polarity" / "model")
    return folder


def test_each_run_gets_its_row_of_findings(data, tmp_path, cli):
    out = tmp_path / "out"
    command = ("reproduce", data, "--out", out, "--sets", "yelp_polarity", "--parser", "ngram")
    status, printed, _ = cli(*command, "--causes")
    assert status == 0
    assert "untrained twin" in printed
    rows = {
        row["run"]: row for row in csv.DictReader((out / "yelp_polarity" / "findings.csv").open())
    }
    assert rows.pop("smaller corpus")["replicate"] == rows["trained"]["replicate"]  # it is small
    assert len({row["replicate"] for row in rows.values()}) == 5
    assert (out / "yelp_polarity" / "run.studies" / "granularity.csv").exists()

    for run, file in (("trained", "run.duckdb"), ("grounded", "grounded.duckdb")):
        labels = "SELECT support, base_rate, auc, average_precision FROM second_evidence"
        scores = [
            (auc, (precision - rate) / (1 - rate)) if support >= 10 and rate <= 0.5 else (0.5, 0)
            for support, rate, auc, precision in query(out / "yelp_polarity" / file, labels)
        ]
        found = [float(rows[run][name]) for name in ("unseen_auc", "unseen_precision")]
        assert found == pytest.approx(np.mean(scores, axis=0))


def test_the_authors_setting_pads_descriptions_and_repeats_ten_times(data, tmp_path, monkeypatch):
    (data / "ag_news").mkdir()
    for part in ("train", "test"):
        rows = gzip.decompress((data / "yelp_polarity" / f"{part}.csv.gz").read_bytes()).decode()
        titled = [row.replace(",", ",A title,", 1) for row in rows.splitlines(keepends=True)]
        (data / "ag_news" / f"{part}.csv").write_text("".join(titled))
    folder = tmp_path / "out" / "ag_news_200"
    (tmp_path / "out" / "yelp_polarity").rename(folder)
    monkeypatch.setattr(paper_data, "AUTHORS_LENGTH", 100)

    found = reproduce(data, tmp_path / "out", sets="ag_news_200", parser="ngram")
    assert found["run"].to_pylist() == ["trained", "untrained twin"]
    for model in (folder / "padded", folder / "run.twin"):
        assert (load_model(model).min_length, load_model(model).max_length) == (100, 100)
    db = folder / "run.duckdb"
    assert query(db, "SELECT value FROM run WHERE key = 'repeats'") == [("10",)]
    assert query(db, "SELECT count(*) FROM texts WHERE text LIKE '%title%'") == [(0,)]
    assert len((folder / "correlations.csv").read_text().splitlines()) == 1 + 2 * 7


def test_no_source_is_both_trained_and_tested_on(tmp_path):
    (folder := tmp_path / "data" / "europarl").mkdir(parents=True)
    for code in ("en", "de"):
        lines = [f"{code} {n % 200 if code == 'en' else n}\n" for n in range(400)]
        (folder / f"a.en-de.{code}").write_text("".join(lines))
    paper_data.SETS["europarl"](tmp_path / "data", tmp_path)
    corpus, test = (
        list(read_parallel(tmp_path / f"{part}.en", tmp_path / f"{part}.de"))
        for part in ("corpus", "test")
    )
    assert (len(corpus), len(test)) == (392, 8)
    assert not dict(corpus).keys() & dict(test).keys()
    assert all(int(source[3:]) == int(target[3:]) % 200 for source, target in corpus + test)


def test_a_translation_set_is_joined_trained_and_explained_with_its_targets(
    tmp_path, cli, monkeypatch
):
    monkeypatch.setitem(PRESETS, "small", {"channels": 8, "encoder_depth": 1, "decoder_depth": 1})
    monkeypatch.setitem(paper_data.BYTENET, "encoder_depth", 1)
    folder = tmp_path / "data" / "wmt_newstest" / "en-fr"
    folder.mkdir(parents=True)
    for year, texts in enumerate((["A river.", "An old film."], ["Ann sings.", "A village."])):
        (folder / f"{year}.en").write_text("\n".join(texts))
        (folder / f"{year}.fr").write_text("\n".join(texts).upper())
    command = (
        "reproduce",
        tmp_path / "data",
        "--out",
        tmp_path,
        "--epochs",
        1,
        "--parser",
        "ngram",
    )
    assert cli(*command, "--sets", "news_fr")[0] == 0
    rows = query(
        tmp_path / "news_fr" / "run.duckdb",
        "SELECT text, target, loss FROM texts NATURAL JOIN predictions",
    )
    assert len(rows) == 4
    assert all(target == text.upper() and loss > 0 for text, target, loss in rows)

    status, _, error = cli(*command)
    assert status == 2
    assert "has no ag_news/train.csv" in error
