"""Running studies: what is skipped, what is redone, and what a user is told."""

import csv
import json
import shutil
from dataclasses import replace

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from support import cnn_file, query, small_corpus, tiny_weights
from unitgloss.analysis import open_run
from unitgloss.common import UserError
from unitgloss.concepts.words import split_sentences
from unitgloss.export import export_model
from unitgloss.jobs import explain, study, sweep
from unitgloss.jobs.studies import stages
from unitgloss.jobs.studies.catalogue import CATALOGUE
from unitgloss.jobs.studies.occlusion import occlude
from unitgloss.serving.model import load_model
from unitgloss.text.tokenizers import ByteTokenizer
from unitgloss.text.tokenizers.words import word_tokenizer

PURE = [name for name, each in CATALOGUE.items() if not each.needs]


@pytest.fixture
def db(finished_run, tmp_path):
    """Away from its model."""
    (tmp_path / "a" / "b").mkdir(parents=True)
    return shutil.copy(finished_run, tmp_path / "a" / "b")


@pytest.fixture
def glove(tmp_path):
    (tmp_path / "glove.txt").write_text("river 0 1\nvillage 3 5\nalbum 1 1\nplayer 2 7\nfilm 4 4\n")
    return tmp_path / "glove.txt"


def filled(db):
    with duckdb.connect() as connection:
        connection.execute(f"ATTACH '{db}' AS elsewhere (READ_ONLY)")
        return [name for name in CATALOGUE if connection.sql(f"FROM elsewhere.{name}").fetchall()]


def test_the_command_lists_the_studies_and_prints_one(cli, db):
    assert [row["study"] for row in json.loads(cli("study", "--json")[1])] == list(CATALOGUE)
    assert "phrases_of_2" in cli("study", db, "granularity")[1]
    assert cli("study", db, "unique_concepts", "--csv")[1].startswith("layer,units,alignments,")


def test_a_study_in_pure_sql_needs_no_model_and_no_write_access(db):
    with open_run(db):  # no writer can open it now
        assert all(study(db, PURE).values())


def test_all_that_can_run_is_written_and_the_rest_is_named(cli, db, tiny, tmp_path):
    status, _, error = cli("study", db, "--out", tmp_path / "out")
    assert status == 0
    assert "Skipping pmi_alignments" in error
    assert "Give --model" in error
    assert sorted(file.stem for file in (tmp_path / "out").glob("*.csv")) == sorted(PURE)

    status, out, error = cli("study", db, "--out", tmp_path / "out", "--model", tiny)
    assert (status, out) == (0, "")
    assert "Skipping loss_effect: tiny has no classes or loss as an output." in error
    assert "Skipping clusters: it needs word vectors." in error
    for name in filled(db):
        rows = list(csv.reader((tmp_path / "out" / f"{name}.csv").read_text("utf-8").splitlines()))
        assert [(len(rows) - 1,)] == query(db, f"SELECT count(*) FROM {name}")
    assert cli("study", db, "length_bias")[::2] == (0, "")  # nothing twice, so no model


def test_a_view_is_empty_until_its_stage_ends_and_the_stage_resumes(db, tiny, monkeypatch):
    whole = study(shutil.copy(db, f"{db}.whole"), "single_alignments", model=tiny)
    shards = []

    def dying(job):
        def task(inference, shard):
            shards.append(shard)
            if len(shards) == 4:
                raise KeyboardInterrupt
            return stages.SINGLE.task(job)(inference, shard)

        return task

    needs = (replace(stages.SINGLE, shard_size=100, task=dying),)
    monkeypatch.setitem(
        CATALOGUE, "single_alignments", CATALOGUE["single_alignments"]._replace(needs=needs)
    )
    with pytest.raises(KeyboardInterrupt):
        study(db, "single_alignments", model=tiny)
    assert query(db, "SELECT count(*) > 0 FROM _all_alone") == [(True,)]
    assert (filled(db), query(db, "FROM scores")) == ([*PURE, "length_bias"], [])
    found = study(db, "single_alignments", model=tiny)["single_alignments"]
    np.testing.assert_allclose(found["value"], whole["single_alignments"]["value"], atol=1e-5)


def test_a_sweep_has_no_studies(tiny, corpus, tmp_path):
    db = sweep(tiny, corpus, tmp_path / "run.duckdb")
    assert filled(db) == []
    with pytest.raises(UserError, match="is not finished"):
        study(db)


def test_other_settings_clear_the_studies_that_they_outdate(db, tiny, corpus, glove):
    everything = study(db, model=tiny, vectors=glove).keys()
    explain(tiny, corpus, db, parser="ngram", top_m=2)
    assert everything - filled(db) == {"clusters", "concept_distance", "vector_coverage"}
    assert query(db, "SELECT max(rank) FROM pmi_alignments") == [(2,)]
    explain(tiny, corpus, db, parser="ngram", top_k=2, score="grounded")
    assert filled(db) == [*PURE, "length_bias"]
    assert query(db, "SELECT DISTINCT score FROM scores") == [("grounded",)]


def test_other_vectors_replace_the_first_and_bad_ones_lose_nothing(cli, db, glove):
    def distance():
        return query(db, "SELECT sum(distance) FROM concept_distance")[0][0]

    assert "has no vector for" in cli("study", db, "clusters", "--vectors", glove)[2]
    first = distance()
    glove.write_text("river 0 2\nvillage 6 10\nalbum 2 2\nplayer 4 14\nfilm 8 8\n")
    study(db, "clusters", vectors=glove)
    glove.write_text("fluss 1 2\n")
    with pytest.raises(UserError, match="has none of the concepts' words"):
        study(db, "clusters", vectors=glove)
    assert distance() == pytest.approx(2 * first)


def test_without_an_unknown_token_occlusion_is_left_out(cli, tmp_path):
    file = cnn_file(tmp_path / "cnn.onnx", *tiny_weights(vocabulary=256))
    model = load_model(export_model(file, tmp_path / "characters", alphabet="ab"))
    replace(model, tokenizer=ByteTokenizer()).save(tmp_path / "bytes")
    db = explain(
        tmp_path / "bytes",
        small_corpus(9),
        tmp_path / "run.duckdb",
        parser="ngram",
        shards=tmp_path / "shards",
    )
    status, _, error = cli("study", db, "occlusion_alignments")
    assert status == 2
    assert "bytes has no unknown token" in error
    status, out, error = cli("study", db, "length_bias")
    assert status == 0
    assert "leaves out occlusion" in error
    assert "pmi" in out
    assert "occlusion" not in out


def test_occlusion_takes_every_token_that_a_concept_touches(tiny):
    tokenizer = word_tokenizer({"<pad>": 0, "<unk>": 1, "art": 2, "party": 3, "the": 4}, True)
    concepts = {"concept": ["art", "art", "the party"], "kind": ["word", "morpheme", "phrase"]}
    shard = pa.table({"text": ["Art the party art"] * 3, "seen": [17] * 3, **concepts})
    tokens = occlude(replace(load_model(tiny), tokenizer=tokenizer), shard)
    assert tokens.ids.reshape(3, 4).tolist() == [[1, 4, 3, 1], [1, 4, 1, 1], [2, 1, 1, 2]]


@pytest.mark.parametrize(
    "phrase", ["the u.s. army", "ann's 1,014.5 (ap)", "don't go -- well-known...", "東京の café 20"]
)
def test_a_phrases_words_are_counted_as_the_parser_gets_them(finished_run, phrase):
    words = sum(map(len, split_sentences(phrase)))
    assert query(finished_run, "SELECT _words(?, 'phrase')", phrase) == [(words,)]


def test_mistakes_are_named(cli, db, tiny):
    for arguments, message in [
        ([db], "Name one study"),
        (["--out", "x"], "Give the run database"),
        ([db, "; DROP TABLE run"], "There is no study"),
        ([db, "clusters"], "--vectors"),
        ([db, "clusters", "--vectors", "absent.txt"], "Cannot read absent.txt"),
        ([db, "pmi_alignments"], "Give --model"),
        ([db, "loss_effect", "--model", tiny], "no classes or loss"),
        ([db, "loss_effect", "--sample", 0], "at least 1"),
    ]:
        status, _, error = cli("study", *arguments)
        assert status == 2, error
        assert message in error
