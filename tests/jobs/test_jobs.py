"""What a run holds, for ordinary and awkward corpora."""

import hashlib
import shutil
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import ALPHABET, cnn_file, query, small_corpus, tiny_model, tiny_weights
from unitgloss.analysis.database import Database
from unitgloss.common import UserError
from unitgloss.concepts.morphemes import load_morphemes
from unitgloss.export import export_model
from unitgloss.jobs import explain, sweep


def column(db, sql, *parameters):
    return [value for (value,) in query(db, sql, *parameters)]


def test_a_text_has_the_same_activations_alone_as_beside_a_long_one(tmp_path):
    alone = sweep("vdcnn_dbpedia", ["hi"], tmp_path / "alone.duckdb")
    beside = sweep("vdcnn_dbpedia", ["hi", "long text " * 100 + "!", "ho"], tmp_path / "b.duckdb")
    of_hi = "SELECT activation FROM activations WHERE text_id = 0 ORDER BY layer, unit"
    assert len(column(alone, of_hi)) == 960
    assert column(beside, of_hi) == pytest.approx(column(alone, of_hi), rel=5e-6, abs=1e-6)


def test_every_row_is_a_text_or_is_skipped_with_its_reason(tiny, tmp_path):
    file = tmp_path / "rows.csv"
    file.write_text("id,text,label\n007,One two,0\nb, ,1\nc,One  two,1\nd,one two,\n")
    db = sweep(tiny, file, tmp_path / "run.duckdb", id_column="id")
    assert query(db, "SELECT text_id, text, label, key, source, line FROM texts") == [
        (0, "One two", "0", "007", str(file), 2),
        (1, "one two", None, "d", str(file), 5),
    ]
    assert query(db, "SELECT line, key, reason, duplicate_of FROM skipped") == [
        (3, "b", "empty", None),
        (4, "c", "duplicate", 0),
    ]


def test_a_split_comes_from_a_column_or_from_a_name_for_each_path(tiny, tmp_path):
    first, second, db = tmp_path / "a.csv", tmp_path / "b.txt", tmp_path / "run.duckdb"
    first.write_text("part,text\ndev,One two\n,Three\n")
    second.write_text("Three\nFour\n")
    sweep(tiny, first, db, split_column="part")
    assert query(db, "SELECT text, split FROM texts") == [("One two", "dev"), ("Three", None)]
    sweep(tiny, [first, second], db, splits="train, test", overwrite=True)
    assert column(db, "SELECT split FROM texts") == ["train", "train", "test"]
    with pytest.raises(UserError, match="a name for each CORPUS, and there are 2"):
        sweep(tiny, [first, second], db, splits="train")


@pytest.mark.slow
@settings(max_examples=5)
@given(st.lists(st.text("aA \t\u200b🙂", max_size=3), min_size=20, max_size=60))
def test_rows_read_are_texts_kept_and_rows_skipped(tiny, tmp_path_factory, rows):
    rows = [*rows, "a"]
    with patch("unitgloss.jobs.runs.texts.CHARACTERS_IN_A_CHUNK", 9):
        db = sweep(tiny, rows, tmp_path_factory.mktemp("rows") / "run.duckdb")
    kept = dict.fromkeys(text for row in rows if (text := " ".join(row.split())))
    assert column(db, "SELECT text FROM texts ORDER BY text_id") == list(kept)
    lines = column(db, "SELECT line FROM texts UNION ALL SELECT line FROM skipped ORDER BY 1")
    assert lines == list(range(1, len(rows) + 1))


def test_zero_is_a_label_a_seed_a_layer_and_a_unit(tiny, tmp_path, cli):
    (file := tmp_path / "a.jsonl").write_text('{"text": "old river", "label": 0, "id": 0}\n"film"')
    db = explain(tiny, file, tmp_path / "run.duckdb", id_column="id", parser="ngram", seed=1)
    assert query(db, "SELECT label, key FROM texts") == [("0", "0"), (None, None)]
    status, _, error = cli("explain", tiny, file, "--id-column=id", "--seed=0", "--db", db)
    assert status == 2
    assert "a run with --seed 1" in error
    assert query(db, "SELECT layer FROM layers WHERE depth = 0") == [("conv0",)]
    assert cli("show", db, "conv0", 0)[1].startswith("conv0, unit 0")


def test_limit_counts_distinct_texts(tiny, tmp_path):
    db = sweep(tiny, iter(["a", "", "a", "b", "c"]), tmp_path / "run.duckdb", limit=2)
    assert column(db, "SELECT text FROM texts") == ["a", "b"]


def test_only_what_the_model_saw_gives_candidates_and_occurrences(tmp_path):
    model = tiny_model(tmp_path / "model", max_length=11)
    db = explain(model, ["river stone zebra", "zebra"], tmp_path / "r.duckdb", top_m=100)
    assert query(db, "SELECT length, truncated FROM texts") == [(11, True), (5, False)]
    assert column(db, "SELECT concept FROM concepts WHERE kind = 'phrase'") == ["river stone"]
    with_zebra = "SELECT text_id FROM occurrences NATURAL JOIN concepts WHERE concept = 'zebra'"
    assert column(db, with_zebra) == [1]


def test_candidates_with_one_replicated_text_count_once_as_the_shortest(tiny, tmp_path):
    db = explain(tiny, ["win win win", "win"], tmp_path / "r.duckdb", parser="ngram", top_m=9)
    assert "win win" in column(db, "SELECT concept FROM doa NATURAL JOIN concepts")
    assert set(column(db, "SELECT concept FROM alignments WHERE kind <> 'morpheme'")) == {"win"}


def test_a_concept_in_every_text_leaves_no_negatives_and_null_selectivity(tiny, tmp_path):
    db = explain(tiny, ["x", "x x"], tmp_path / "run.duckdb", parser="ngram")
    assert column(db, "SELECT count(*) FROM alignments")[0] > 0
    assert column(db, "SELECT DISTINCT coalesce(replicate, inclusion) FROM selectivity") == [None]


def test_one_text_makes_every_unit_dead(tiny, tmp_path):
    db = explain(tiny, ["Only this."], tmp_path / "run.duckdb")
    assert query(db, "SELECT count(*), bool_and(dead) FROM units") == [(16, True)]
    assert query(db, "SELECT count(*), count(replicate) FROM selectivity") == [(16, 0)]


def test_awkward_texts_are_explained(tiny, tmp_path):
    texts = [
        "\u200b",
        "🙂 👩‍👩‍👧",
        "İİİ straße river",
        "w" * 5000,
        "a " * 500,
        "50%_\\ o'",
        "x\0y \u200b",
    ]
    db = explain(tiny, texts, tmp_path / "run.duckdb", top_m=1000)
    concepts = column(db, "SELECT DISTINCT concept FROM alignments")
    assert {"i̇i̇i̇", "straße", "river", "🙂", "👩‍👩‍👧", "%", "_", "\\", "'"} <= set(concepts)
    assert column(db, "SELECT text FROM texts ORDER BY text_id") == list(map(str.strip, texts))
    having = "SELECT DISTINCT text_id FROM occurrences NATURAL JOIN concepts WHERE concept IN ?"
    assert column(db, having, ["%", "_", "\\", "'"]) == [5]
    assert column(db, having, ["straße", "river"]) == [2]


def test_few_texts_and_few_candidates_all_rank(tiny, tmp_path):
    db = explain(tiny, ["a", "b", "c"], tmp_path / "run.duckdb", parser="ngram", top_m=5)
    live = "SEMI JOIN (FROM units WHERE NOT dead) USING (layer, unit) GROUP BY layer, unit"
    for table, name in (
        ("top_texts JOIN texts USING (text_id)", "text"),
        ("alignments", "concept"),
    ):
        ranked = f"SELECT DISTINCT list_sort(list(rank)), list_sort(list({name})) FROM {table}"
        assert query(db, f"{ranked} {live}") == [([1, 2, 3], ["a", "b", "c"])]


@pytest.mark.slow
def test_whole_books_are_swept(tiny, tmp_path):
    """Together they are larger than the memory that a sweep usually has."""
    books = [f"{number} " + "river " * 80_000 for number in range(150)]
    db = sweep(tiny, books, tmp_path / "run.duckdb")
    starts = sweep(tiny, [book[:1100] for book in books], tmp_path / "starts.duckdb")
    assert query(db, "FROM activations ORDER BY ALL") == query(
        starts, "FROM activations ORDER BY ALL"
    )
    assert column(db, "SELECT min(length(text)) FROM texts") == [480_001]


def test_a_corpus_that_the_model_cannot_read_gets_a_warning(tiny, tmp_path, capsys):
    sweep(tiny, ["река", "a"], tmp_path / "run.duckdb")
    assert "does not know 80% of the corpus's tokens" in capsys.readouterr().err


def test_a_run_inside_its_corpus_folder_resumes(tiny, corpus, tmp_path):
    shutil.copy(corpus, tmp_path)
    sweep(tiny, tmp_path, tmp_path / "run.db")
    assert column(explain(tiny, tmp_path, tmp_path / "run.db"), "SELECT count(*) FROM texts") == [
        80
    ]


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_values_that_are_not_finite_are_null_and_never_top(value, tmp_path, capsys):
    embedding, *convolutions = tiny_weights()
    embedding[ALPHABET.index("q") + 2] = value
    positive = [(abs(weight), bias, padding) for weight, bias, padding in convolutions]
    model = tiny_model(tmp_path / "model", weights=(embedding, *positive))
    db = explain(model, ["a quay", "a river", "the stone"], tmp_path / "run.duckdb")
    assert "NaN or infinity for 1 texts" in capsys.readouterr().err
    assert 0 not in column(db, "SELECT text_id FROM top_texts")
    assert column(db, "SELECT count(*) FROM selectivity WHERE isnan(replicate)") == [0]


def test_a_candidate_whose_replicated_text_gives_nan_is_never_aligned(tmp_path):
    """No text has a space, but every replicated one does, unless its word fills it."""
    embedding, *convolutions = tiny_weights()
    embedding[ALPHABET.index(" ") + 2] = np.nan
    model = tiny_model(tmp_path / "model", weights=(embedding, *convolutions))
    db = explain(model, ["a", "b", "mountain", "river"], tmp_path / "run.duckdb", parser="ngram")
    aligned = set(column(db, "SELECT concept FROM alignments"))
    assert "river" in aligned and not aligned & {"a", "b"}
    assert column(db, "SELECT bool_and(isfinite(coalesce(doa, 'nan'))) FROM alignments") == [True]


@pytest.mark.slow
def test_a_text_shorter_than_the_body_allows_is_padded_to_its_minimum(tmp_path):
    embedding, (weight, bias, _), _ = tiny_weights()
    file = cnn_file(tmp_path / "unpadded.onnx", embedding, (weight, bias, 0))
    model = export_model(file, tmp_path / "model", alphabet=ALPHABET)
    db = sweep(model, ["a"], tmp_path / "run.duckdb")
    expected = np.maximum(np.einsum("uew,we->u", weight, embedding[[2, 0, 0]]) + bias, 0)
    found = column(db, "SELECT activation FROM activations ORDER BY unit")
    assert found == pytest.approx(expected, abs=1e-5)


def test_random_selectivity_takes_a_seeded_thousand_texts(tiny, tmp_path):
    db = explain(tiny, small_corpus(1500), tmp_path / "run.duckdb", parser="ngram", seed=7)
    unit = "layer = 'conv1' AND unit = 2"
    values = np.array(
        column(db, f"SELECT activation FROM activations WHERE {unit} ORDER BY text_id")
    )
    ids = range(len(values))
    sample = sorted(ids, key=lambda i: hashlib.md5(f"7:{i}".encode()).hexdigest())[:1000]
    containing = column(db, f"SELECT text_id FROM alignments NATURAL JOIN occurrences WHERE {unit}")
    expected = (values[sample].mean() - np.delete(values, containing).mean()) / np.ptp(values)
    assert column(db, f"SELECT random FROM selectivity WHERE {unit}") == pytest.approx([expected])


def test_morfessor_can_be_trained_on_the_corpus(tiny, tmp_path, capsys):
    stems = ["blorf", "snarv", "quimp", "dralk", "fremt", "glosp"]
    texts = [f"{stem} {stem}izzle {stem}ozzy" for stem in stems]
    db = explain(tiny, texts, tmp_path / "run.duckdb", parser="ngram", morphemes="corpus")
    assert "only 18 distinct words" in capsys.readouterr().err
    assert "izzle" not in load_morphemes().split("blorfizzle")
    assert {"izzle", "ozzy"} <= set(column(db, "SELECT concept FROM concepts"))


def test_layers_are_chosen_by_name_and_kept_in_order_of_depth(tmp_path):
    db = sweep("vdcnn_dbpedia", ["a b"], tmp_path / "run.duckdb", layers="block1, conv0")
    assert query(db, "FROM layers") == [("conv0", 0, 64), ("block1", 1, 128)]


def test_a_run_that_cannot_fit_on_the_disk_is_refused(tiny, corpus, tmp_path, monkeypatch):
    nearly_full = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: nearly_full)
    with pytest.raises(UserError, match=r"80 texts by 16 units need about .* 1.0 kB is free"):
        sweep(tiny, corpus, tmp_path / "run.duckdb")


def test_the_database_takes_at_most_five_bytes_an_activation(shared_data, tmp_path):
    db = sweep("vdcnn_dbpedia", shared_data / "dbpedia14" / "test.csv.gz", tmp_path / "run.duckdb")
    assert column(db, "SELECT count(*) FROM activations") == [7600 * 960]
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) <= 5 * 7600 * 960


@pytest.mark.slow
def test_a_query_larger_than_memory_spills_beside_the_run(tmp_path):
    with Database(tmp_path / "run.duckdb") as database:
        database.execute("SET threads = 1; SET memory_limit = '20MB'")
        database.execute("CREATE TEMPORARY TABLE big AS SELECT hash(i) FROM range(5000000) t(i)")
        assert list((tmp_path / "run.duckdb.tmp").iterdir())
    assert [path.name for path in tmp_path.iterdir()] == ["run.duckdb"]
