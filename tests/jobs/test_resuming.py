"""Kills, changed settings and files that must not be touched."""

import shutil
import signal
from dataclasses import replace
from functools import partial

import duckdb
import pytest

from forks import run_forked
from interrupt import signal_at
from support import assert_same_tables, query, small_corpus, tiny_model
from unitgloss.analysis import open_run
from unitgloss.common import UserError
from unitgloss.concepts.parsers import load_parser
from unitgloss.concepts.parsers.builtin import BuiltinParser
from unitgloss.concepts.parsers.ngram import NgramParser
from unitgloss.jobs import explain, sweep, validate
from unitgloss.jobs.alignment import stages
from unitgloss.jobs.alignment.stages import EXPLAIN
from unitgloss.jobs.engine.stage import ShardedStage


def kill_in(stage, commit, *command):
    status, _ = run_forked(*command, before=partial(signal_at, "SIGKILL", stage, commit))
    assert status == -signal.SIGKILL


@pytest.fixture(scope="module")
def long_job(tiny, tmp_path_factory):
    """A command with several shards in its long stages, and its uninterrupted result."""
    folder = tmp_path_factory.mktemp("long")
    (folder / "corpus.txt").write_text("\n".join(small_corpus(2500)))
    options = {"parser": "ngram", "morphemes": "corpus", "top_k": 20}
    db = explain(tiny, folder / "corpus.txt", folder / "run.duckdb", **options)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    return ["explain", tiny, folder / "corpus.txt", *flags, "--db"], db


@pytest.fixture
def copy(finished_run, tmp_path):
    return shutil.copyfile(finished_run, tmp_path / "run.duckdb")


@pytest.mark.slow
@pytest.mark.parametrize("stage", [stage.name for stage in EXPLAIN])
def test_a_run_killed_in_any_stage_resumes_to_the_same_tables(stage, long_job, tmp_path, cli):
    command, uninterrupted = long_job
    db = tmp_path / "run.duckdb"
    kill_in(stage, 2 if stage in ("sweep", "parse", "replicate", "match") else 1, *command, db)
    assert query(db, "SELECT value FROM run WHERE key = ?", f"stage.{stage}.state") != [("done",)]
    status, out, _ = cli("show", db)
    assert status == 0
    assert "unfinished" in out or "No concepts yet" in out
    assert cli(*command, db)[0] == 0
    assert_same_tables(db, uninterrupted)


@pytest.mark.slow
def test_a_run_killed_while_loading_its_corpus_starts_again(long_job, tmp_path, cli):
    command, uninterrupted = long_job
    db = tmp_path / "run.duckdb"
    kill_in("texts", 1, *command, db)
    assert not db.exists()
    assert cli(*command, db)[0] == 0
    assert_same_tables(db, uninterrupted)
    assert list(tmp_path.iterdir()) == [db]


@pytest.mark.slow
def test_shards_of_another_size_are_never_mixed(long_job, tmp_path, cli, monkeypatch):
    command, uninterrupted = long_job
    kill_in("replicate", 2, *command, tmp_path / "run.duckdb")
    resized = [
        replace(each, shard_size=100) if each.name == "replicate" else each for each in EXPLAIN
    ]
    monkeypatch.setattr(stages, "EXPLAIN", resized)
    assert cli(*command, tmp_path / "run.duckdb")[0] == 0
    assert_same_tables(tmp_path / "run.duckdb", uninterrupted)


AFTER_M = ["grounded", "alignments", "one_instance", "match", "selectivity", "evidence"]
AFTER_PARSER = ["parse", "candidates", "replicate", "shortlist", *AFTER_M]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "redone"),
    [
        ({}, []),
        ({"top_m": 5}, AFTER_M),
        ({"parser": "builtin"}, AFTER_PARSER),
        ({"top_k": 3}, ["top_texts", *AFTER_PARSER, "examples"]),
        ({"score": "grounded"}, ["shortlist", *AFTER_M]),
    ],
)
def test_a_change_redoes_only_what_it_touches(change, redone, tiny, corpus, copy, stages_run):
    options = {"parser": "ngram", **change}
    explain(tiny, corpus, copy, **options)
    assert stages_run == redone
    assert_same_tables(copy, explain(tiny, corpus, copy.with_name("fresh.duckdb"), **options))


def with_older_parser(monkeypatch, *command, **options):
    """As the first release ran it: with other phrases, and no record of its parser's version."""
    with monkeypatch.context() as patch:
        patch.setattr(load_parser("builtin"), "hash", None)
        patch.setattr(BuiltinParser, "parse", NgramParser.parse)
        return explain(*command, **options)


@pytest.mark.slow
def test_a_run_keeps_an_older_parsers_phrases_until_all_must_be_found_again(
    tiny, tmp_path, monkeypatch, stages_run, capsys
):
    job, version = (tiny, small_corpus(12)), "SELECT value FROM run WHERE key = 'parser_hash'"
    db = with_older_parser(monkeypatch, *job, tmp_path / "run.duckdb")
    stages_run.clear()
    explain(*job, db, top_m=2)
    assert stages_run == AFTER_M
    assert "keeps its phrases from another version of the parser" in capsys.readouterr().err
    assert query(db, version) == []

    explain(*job, db, top_k=3)
    assert "All now come from this one" in capsys.readouterr().err
    assert query(db, version) == [(load_parser("builtin").hash,)]
    assert_same_tables(db, explain(*job, tmp_path / "fresh.duckdb", top_k=3))
    explain(*job, db, top_k=3)
    assert "another version" not in capsys.readouterr().err


@pytest.mark.slow
def test_a_twin_and_an_append_say_that_they_use_a_newer_parser(tiny, tmp_path, monkeypatch, capsys):
    texts, version = small_corpus(14), "SELECT value FROM run WHERE key = 'parser_hash'"
    db = with_older_parser(monkeypatch, tiny, texts[:12], tmp_path / "run.duckdb")
    validate(db, checks="twin", model=tiny)
    assert "different versions of the built-in parser" in capsys.readouterr().err
    assert query(tmp_path / "run.twin.duckdb", version) == [(load_parser("builtin").hash,)]

    explain(tiny, texts[12:], db, append=True)
    assert "All now come from this one" in capsys.readouterr().err
    validate(db, checks="twin", model=tiny)
    assert "different versions" not in capsys.readouterr().err


@pytest.mark.slow
def test_a_half_parsed_run_does_not_mix_two_parsers(tiny, tmp_path, monkeypatch, capsys):
    job, db, store = (tiny, small_corpus(150)), tmp_path / "run.duckdb", ShardedStage.store

    def store_one_parse(stage, job, rows):
        if stage.name == "parse" and job.database.value("SELECT count(*) FROM _text_candidates"):
            raise KeyboardInterrupt
        store(stage, job, rows)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ShardedStage, "store", store_one_parse)
        with_older_parser(monkeypatch, *job, db, top_k=40)
    explain(*job, db, top_k=40)
    assert "All now come from this one" in capsys.readouterr().err
    assert_same_tables(db, explain(*job, tmp_path / "fresh.duckdb", top_k=40))


def test_explain_goes_on_from_a_sweep(tiny, corpus, finished_run, tmp_path, stages_run):
    db = sweep(tiny, corpus, tmp_path / "run.duckdb")
    assert stages_run == ["sweep", "top_texts"]
    explain(tiny, corpus, db, parser="ngram")
    sweep(tiny, corpus, db)
    assert stages_run == [stage.name for stage in EXPLAIN]
    assert_same_tables(db, finished_run)


def test_a_sweep_with_another_k_does_not_discard_concepts(tiny, corpus, copy, finished_run):
    with pytest.raises(UserError, match="--top-k 10, which this sweep would discard"):
        sweep(tiny, corpus, copy, top_k=2)
    assert_same_tables(copy, finished_run)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"limit": 10}, "another corpus"),
        ({"corpus": ["Something else."]}, "another corpus"),
        ({"layers": "conv0"}, "other layers"),
        ({"seed": 1, "top_k": 2}, "--seed 0"),
        ({"morphemes": "corpus"}, "--morphemes builtin"),
        ({"model": "retrained"}, "another model"),
    ],
)
def test_any_other_change_needs_overwrite(change, cause, tiny, corpus, copy, finished_run):
    options = {"model": tiny, "corpus": corpus, "parser": "ngram", **change}
    if "model" in change:
        options["model"] = tiny_model(copy.with_name("tiny"), seed=1)
    with pytest.raises(UserError, match=f"{cause}.*--overwrite"):
        explain(db=copy, **options)
    assert_same_tables(copy, finished_run)
    explain(db=copy, **options, overwrite=True)
    assert_same_tables(copy, explain(db=copy.with_name("fresh.duckdb"), **options))


def test_a_moved_corpus_is_the_same_corpus(tiny, corpus, copy, stages_run):
    explain(tiny, shutil.copy(corpus, copy.parent), copy, parser="ngram")
    assert stages_run == []


@pytest.mark.parametrize("mistake", [{"corpus": [" "]}, {"parser": "ngrams"}, {"top_k": 0}])
def test_a_mistake_loses_nothing_even_with_overwrite(mistake, tiny, corpus, copy, finished_run):
    with pytest.raises(UserError):
        explain(tiny, db=copy, **{"corpus": corpus, **mistake}, overwrite=True)
    assert_same_tables(copy, finished_run)
    assert list(copy.parent.iterdir()) == [copy]


@pytest.mark.parametrize("kind", ["text", "database", "newer"])
def test_a_file_that_is_not_ours_is_left_alone(kind, tiny, corpus, copy):
    if kind == "text":
        copy.write_text("my notes, which matter")
    else:
        newer = "UPDATE run SET value = '99' WHERE key = 'format_version'"
        with duckdb.connect(copy) as connection:
            connection.execute(newer if kind == "newer" else "DROP TABLE run")
    before = copy.read_bytes()
    with pytest.raises(UserError, match=r"not a unitgloss run|format version 99"):
        sweep(tiny, corpus, copy, overwrite=True)
    assert copy.read_bytes() == before


def test_a_run_that_is_open_elsewhere_is_not_replaced(tiny, corpus, copy, finished_run):
    with open_run(copy):
        status, error = run_forked("sweep", tiny, corpus, "--overwrite", "--db", copy)
        with pytest.raises(UserError, match="open in another job"):
            sweep(tiny, corpus, copy)
    assert status == 2
    assert "open in another job" in error
    assert_same_tables(copy, finished_run)


@pytest.mark.parametrize("name", ["run.csv", "md:run", "it's [a] run.db"])
def test_any_file_name_holds_a_run(name, tiny, corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with open_run(sweep(tiny, corpus, name)) as run:
        assert run.sql("SELECT count(*) AS n FROM activations")["n"].to_pylist() == [80 * 16]
