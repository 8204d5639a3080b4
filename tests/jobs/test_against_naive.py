"""The bundled model's run on 42 texts, held to the loops in naive.py."""

import dataclasses

import pytest

from naive import Naive, contains
from support import assert_same_rows, by_unit, query, sample_rows
from unitgloss.export import load_module
from unitgloss.jobs import explain
from unitgloss.serving.model import load_model

K, M = 4, 3
MAX_LENGTH = 150  # so that most texts are cut, some in the middle of a word
UNITS = [(f"block{depth}", unit) for depth in range(4) for unit in range(64 << depth)]


@pytest.fixture(scope="module")
def rows():
    texts = [row["text"] for row in sample_rows()[::15]]
    return [
        *texts,
        "",
        f"  {texts[0]} ",
        "Win win, win win.",
        "hi",
        "Cafe\u0301  au\tlait 100%_\\'",
    ]


@pytest.fixture(scope="module")
def naive(rows):
    alphabet = load_model("vdcnn_dbpedia").tokenizer.alphabet
    return Naive(load_module("vdcnn_dbpedia"), alphabet, MAX_LENGTH, rows)


@pytest.fixture(scope="module")
def db(rows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("naive")
    dataclasses.replace(load_model("vdcnn_dbpedia"), max_length=MAX_LENGTH).save(folder / "model")
    return explain(folder / "model", rows, folder / "run.duckdb", top_k=K, top_m=M)


@pytest.fixture(scope="module")
def live_units(naive):
    return [unit for unit in UNITS if not naive.dead(*unit)]


def per_unit(db, columns, table, order):
    return by_unit(query(db, f"SELECT layer, unit, {columns} FROM {table} ORDER BY 1, 2, {order}"))


def test_texts(db, naive):
    assert query(db, "SELECT text_id, text, length, truncated FROM texts ORDER BY 1") == [
        (text_id, text, min(len(text), MAX_LENGTH), len(text) > MAX_LENGTH)
        for text_id, text in enumerate(naive.texts)
    ]


def test_activations(db, naive):
    found = per_unit(db, "activation", "activations", "text_id")
    assert list(found) == UNITS
    for unit in UNITS:
        expected = naive.corpus_activations(*unit)
        assert [value for (value,) in found[unit]] == pytest.approx(expected, abs=1e-4)


def test_top_texts_differ_only_in_ties(db, naive):
    found = per_unit(db, "text_id", "top_texts", "rank")
    for unit in UNITS:
        values = naive.corpus_activations(*unit)
        for (ours,), theirs in zip(found[unit], naive.top_texts(*unit, K), strict=True):
            assert ours == theirs or 0 < abs(values[ours] - values[theirs]) <= 1e-5


def test_every_candidate_and_its_doa(db, naive, live_units):
    top_texts = per_unit(db, "text_id", "top_texts", "rank")
    found = per_unit(db, "concept, kind, doa", "doa JOIN concepts USING (concept_id)", "concept")
    assert list(found) == live_units
    for unit in live_units:
        candidates = naive.candidates([text_id for (text_id,) in top_texts[unit]])
        assert [row[:2] for row in found[unit]] == sorted(candidates.items())
        assert max(abs(doa - naive.doa(*unit, concept)) for concept, _, doa in found[unit]) < 1e-4


def test_alignments_differ_only_in_ties(db, naive, live_units):
    candidates = per_unit(db, "concept", "doa JOIN concepts USING (concept_id)", "concept")
    found = per_unit(db, "concept", "alignments", "rank")
    for unit in live_units:
        expected = naive.aligned(*unit, [concept for (concept,) in candidates[unit]], M)
        for (ours,), theirs in zip(found[unit], expected, strict=True):
            if ours != theirs:
                assert naive.replicated(ours) != naive.replicated(theirs)
                assert abs(naive.doa(*unit, ours) - naive.doa(*unit, theirs)) <= 1e-5


def test_occurrences(db, naive):
    aligned = query(db, "SELECT DISTINCT concept_id, concept, kind FROM alignments ORDER BY 1")
    assert query(db, "FROM occurrences ORDER BY ALL") == [
        (concept_id, text_id)
        for concept_id, concept, kind in aligned
        for text_id, text in enumerate(naive.seen)
        if contains(text.lower(), concept, kind)
    ]


def test_selectivity(db, naive, live_units):
    aligned = per_unit(db, "concept, kind", "alignments", "rank")
    found = per_unit(db, "replicate, one_instance, inclusion, random", "selectivity", "1")
    for unit in UNITS:
        expected = naive.selectivity(*unit, aligned[unit]) if unit in live_units else (None,) * 4
        assert found[unit][0] == pytest.approx(expected, abs=1e-4)


def test_units(db, naive, live_units):
    aligned = per_unit(db, "concept", "alignments", "rank")
    expected = []
    for unit in UNITS:
        values = naive.corpus_activations(*unit)
        live = unit in live_units
        interpretable = naive.doa(*unit, aligned[unit][0][0]) > max(values) if live else None
        mean = sum(values) / len(values)
        expected.append((*unit, min(values), max(values), mean, not live, interpretable))
    assert_same_rows(
        query(db, "SELECT * EXCLUDE (length_correlation) FROM units ORDER BY layer, unit"), expected
    )
