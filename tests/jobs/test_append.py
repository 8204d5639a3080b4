"""--append: the run gets the tables of a fresh one on the whole corpus."""

import shutil
import signal
import subprocess
from types import SimpleNamespace

import pytest

from releases import RELEASED, unpack
from support import assert_same_tables, interrupted, query, small_corpus
from unitgloss import jobs
from unitgloss.common import UserError
from unitgloss.serving.inference import Inference

# Numbered: two orders of the same words can have the same mean, and rounding would rank them.
TEXTS = [f"{number} {text}" for number, text in enumerate(small_corpus(1900))]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Each has a row that is left out, and the later ones repeat earlier texts."""
    folder = tmp_path_factory.mktemp("parts")
    parts = [[*TEXTS[:600], TEXTS[3]], [*TEXTS[590:1800], "", TEXTS[700]], TEXTS[1795:]]
    for number, part in enumerate(parts):
        rows = "".join(f"{text},{index % 2}\n" for index, text in enumerate(part))
        (folder / f"{number}.csv").write_text(f"text,label\n{rows}")
    return sorted(folder.iterdir())


@pytest.fixture(scope="module")
def begun(tiny, files):
    return jobs.explain(tiny, files[0], files[0].with_name("begun.duckdb"), parser="ngram")


@pytest.fixture(scope="module")
def fresh(tiny, files):
    return jobs.explain(tiny, files, files[0].with_name("fresh.duckdb"), parser="ngram")


@pytest.fixture
def db(begun, tmp_path):
    return shutil.copyfile(begun, tmp_path / "run.duckdb")


def test_only_the_new_texts_are_swept(tiny, files, db, fresh, monkeypatch, stages_run):
    swept, activations = [], Inference.activations
    with monkeypatch.context() as patch:
        patch.setattr(
            Inference, "activations", lambda *given: swept.extend(given[1]) or activations(*given)
        )
        jobs.sweep(tiny, files[1], db, append=True)
    assert sorted(swept) == sorted(TEXTS[600:1800])
    assert query(db, "FROM alignments") == []
    jobs.explain(tiny, files[2], db, parser="ngram", append=True)
    assert_same_tables(db, fresh)
    assert query(db, "FROM skipped") == query(fresh, "FROM skipped")

    stages_run.clear()
    jobs.explain(tiny, files, db, parser="ngram")
    for part in (*files, files):
        jobs.explain(tiny, part, db, parser="ngram", append=True)
    assert_same_tables(db, fresh)
    assert query(db, "FROM skipped") == query(fresh, "FROM skipped")
    jobs.explain(tiny, TEXTS[:5], db, parser="ngram", append=True)
    assert stages_run == []
    for other in (files[0], files[:2], files[::-1], [*files, files[0]]):
        with pytest.raises(UserError, match=r"another corpus.*Texts were appended"):
            jobs.explain(tiny, other, db, parser="ngram")


@pytest.mark.parametrize("way", ["keep", "shards"])
def test_with_a_sample_or_with_shard_files(way, tiny, files, tmp_path):
    options = {"parser": "ngram", way: 400 if way == "keep" else tmp_path / "shards"}
    for file in files:  # the first begins the run
        db = jobs.sweep(tiny, file, tmp_path / "run.duckdb", append=True, **options)
    jobs.explain(tiny, files, db, **options)
    assert_same_tables(db, jobs.explain(tiny, files, tmp_path / "fresh.duckdb", **options))


@pytest.mark.slow
def test_a_sample_keeps_its_top_texts_through_an_append_that_asks_for_fewer(tiny, files, tmp_path):
    db = jobs.sweep(tiny, files[0], tmp_path / "run.duckdb", keep=100, top_k=30)
    jobs.sweep(tiny, files[2], db, keep=100, append=True)
    jobs.sweep(tiny, files[::2], db, keep=100, top_k=30)
    fresh = jobs.sweep(tiny, files[::2], tmp_path / "fresh.duckdb", keep=100, top_k=30)
    assert_same_tables(db, fresh)


def test_after_a_kill(tiny, files, db, fresh, cli):
    command = "explain", tiny, *files[1:], "--db", db, "--parser=ngram", "--append"
    killed = subprocess.run(interrupted("SIGKILL", "sweep", 2, *command), capture_output=True)
    assert killed.returncode == -signal.SIGKILL
    assert "unfinished" in cli("show", db)[1]
    assert cli(*command)[0] == 0
    assert_same_tables(db, fresh)


def test_to_a_run_of_version_1(tmp_path):
    old = unpack(RELEASED / "version1", tmp_path)
    corpus, more = old / "corpus.csv", tmp_path / "more.csv"
    heading, *rows = corpus.read_text("utf-8").splitlines()
    more.write_text("\n".join([heading, rows[0], *(f"9{row}" for row in rows[:30])]), "utf-8")
    model, options = old / "classifier", {"parser": "ngram", "top_k": 3}
    db = jobs.explain(model, more, old / "classifier.duckdb", append=True, **options)
    assert_same_tables(db, jobs.explain(model, [corpus, more], old / "fresh.duckdb", **options))
    jobs.explain(model, [corpus, more], db, **options)  # which is now its corpus


def test_glosses_are_those_of_a_fresh_run(tiny, files, db, tmp_path):
    fresh = jobs.gloss(tiny, files[::2], tmp_path / "fresh.duckdb", terms=3)
    jobs.gloss(tiny, files[0], db, terms=3)
    jobs.gloss(tiny, files[2], db, terms=3, append=True)
    for run in (db, fresh):
        jobs.explain(tiny, files[::2], run, parser="ngram")
    assert query(db, "FROM glosses")
    assert_same_tables(db, fresh)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"overwrite": True}, "Give only one"),
        ({"preprocess": str.upper}, "was made without --preprocess"),
        ({"layers": "conv0"}, "other layers"),
        ({"keep": 10}, "--keep all"),
        ({"corpus": ["", " "]}, "no text"),
        ({}, "Make room"),
    ],
)
def test_a_refusal_leaves_the_run_as_it_was(options, message, tiny, files, db, begun, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(UserError, match=message):
        jobs.explain(tiny, db=db, parser="ngram", append=True, **{"corpus": files[1]} | options)
    assert_same_tables(db, begun)
