"""`compare`, against NumPy and against models whose units are known to correspond."""

import csv
import hashlib
import shutil
from collections import Counter

import duckdb
import numpy as np
import pytest

from browser import assert_fits_phones
from releases import RELEASED, unpack
from support import query, small_corpus, tiny_model, tiny_weights
from unitgloss import UserError, explain, gloss, sweep
from unitgloss.analysis.comparison import matches
from unitgloss.report import compare

TEXTS = small_corpus(150)
ORDERS = {"conv0": [3, 5, 0, 1, 4, 2], "conv1": [9, 2, 7, 0, 1, 8, 4, 3, 6, 5]}


@pytest.fixture(scope="module")
def runs(tiny, tmp_path_factory):
    """`tiny`; it with its units shuffled; and another model, on texts that partly overlap."""
    folder = tmp_path_factory.mktemp("comparison")
    embedding, (w0, b0, pad0), (w1, b1, pad1) = tiny_weights()
    first, second = ORDERS.values()
    weights = embedding, (w0[first], b0[first], pad0), (w1[second][:, first], b1[second], pad1)
    jobs = {
        "tiny": (tiny, TEXTS[:120]),
        "shuffled": (tiny_model(folder / "shuffled", weights=weights), TEXTS[:120][::-1]),
        "other": (tiny_model(folder / "other", seed=1), TEXTS[30:]),
    }
    for name, job in jobs.items():
        explain(*job, folder / f"{name}.duckdb", parser="ngram", top_k=3)
        gloss(*job, folder / f"{name}.duckdb", terms=4)
    return {name: folder / f"{name}.duckdb" for name in jobs}


def live_activations(db):
    """{(layer, unit): {text: activation}}"""
    found = {}
    for layer, unit, text, activation in query(
        db,
        """
        SELECT layer, unit, text, activation
        FROM activations JOIN texts USING (text_id) JOIN units USING (layer, unit) WHERE NOT dead
        """,
    ):
        found.setdefault((layer, unit), {})[text] = activation
    return found


def naive_matches(db, other, most):
    ours, theirs = live_activations(db), live_activations(other)
    shared = next(iter(ours.values())).keys() & next(iter(theirs.values())).keys()
    texts = sorted(shared, key=lambda text: hashlib.md5(text.encode()).digest()[8:][::-1])[:most]
    choosing, scoring = np.array_split(texts, 2)

    def r(unit, match, half):
        return np.corrcoef([ours[unit][x] for x in half], [theirs[match][x] for x in half])[0, 1]

    best = {unit: max(theirs, key=lambda match: r(unit, match, choosing)) for unit in ours}
    return {unit: (match, r(unit, match, scoring)) for unit, match in best.items()}


def matches_of(tables, run):
    return {
        (row["layer"], row["unit"]): ((row["other_layer"], row["other_unit"]), row["r"])
        for row in tables["unit_matches"].to_pylist()
        if row["run"] == run
    }


def test_a_copy_with_shuffled_units_has_each_matched_to_itself(runs):
    tables = compare([runs["tiny"], runs["shuffled"]])
    assert matches_of(tables, "shuffled") == {
        (layer, unit): ((layer, ORDERS[layer][unit]), pytest.approx(1, abs=1e-5))
        for layer, unit in live_activations(runs["shuffled"])
    }
    assert set(tables["layer_matches"]["share"].to_pylist()) == {1}
    assert set(tables["gloss_terms"]["change"].to_pylist()) == {"kept"}


@pytest.mark.parametrize("sample", [10_000, 41])
def test_matches_and_shares_equal_numpys(runs, sample, monkeypatch):
    monkeypatch.setattr(matches, "BLOCK", 7)
    tables = compare([runs["tiny"], runs["other"]], close=0.5, sample=sample)
    shares = []
    for name, other in (("tiny", "other"), ("other", "tiny")):
        expected = naive_matches(runs[name], runs[other], sample)
        assert matches_of(tables, name) == {
            unit: (match, pytest.approx(r, abs=1e-5)) for unit, (match, r) in expected.items()
        }
        for layer in ORDERS:
            rs = np.array([r for (own, _), (_, r) in expected.items() if own == layer])
            counts = min(sample, 90), len(rs), len(rs), (rs >= 0.5).sum()
            figures = pytest.approx([(rs >= 0.5).mean(), np.median(rs)], abs=1e-5)
            shares.append([name, other, layer, *counts, figures])
    rows = [list(row.values()) for row in tables["layer_matches"].to_pylist()]
    assert [[*row[:-2], row[-2:]] for row in rows] == shares


HELD = {
    "concepts": "SELECT layer, unit, kind, concept FROM alignments",
    "gloss_terms": "SELECT layer, unit, kind, string FROM gloss_terms WHERE rank<4 AND weight>0",
}


@pytest.mark.parametrize(("name", "source"), HELD.items(), ids=HELD)
def test_what_is_gained_and_lost_equals_a_count(runs, name, source):
    pair = [runs["tiny"], runs["other"]]
    tables = compare(pair)
    for layer in (None, *ORDERS):
        before, after = (
            Counter(row[2:] for row in set(query(db, source)) if layer in (None, row[0]))
            for db in pair
        )
        rows = [row for row in tables[name].to_pylist() if row["layer"] == layer]
        assert {(x["kind"], x["string"]): (x["units"], x["other_units"]) for x in rows} == {
            each: (before[each], after[each]) for each in before | after
        }
        [counts] = [
            (row["kept"], row["gained"], row["lost"])
            for row in tables["changes"].to_pylist()
            if (row["what"], row["layer"]) == (name.replace("_", " "), layer)
        ]
        kept = len(before.keys() & after.keys())
        assert counts == (kept, len(after) - kept, len(before) - kept)


def test_a_unit_that_is_constant_on_the_shared_texts_has_no_match(runs, tmp_path):
    db = shutil.copy(runs["other"], tmp_path)
    with duckdb.connect(db) as connection:
        connection.execute("UPDATE _activations SET activation = 0.1 WHERE depth = 0 AND unit = 1")
        connection.execute("UPDATE _activations SET activation = NULL WHERE cell % 512 = 3")
    tables = compare([db, runs["tiny"]])
    found = matches_of(tables, "other")
    assert found.pop(("conv0", 1)) == ((None, None), None)
    assert all(-1 <= r <= 1 for _, r in found.values())
    assert ("conv0", 1) not in [match for match, _ in matches_of(tables, "tiny").values()]
    first = tables["layer_matches"].to_pylist()[0]
    assert first["tested"] == first["units"] - 1


def test_runs_with_no_text_in_common_are_compared_by_concepts(runs, tiny, tmp_path, cli):
    texts = [f"{text} 7" for text in TEXTS[:50]]
    apart = explain(tiny, texts, tmp_path / "apart.duckdb", parser="ngram", top_k=3)
    status, shown, notes = cli("compare", runs["tiny"], apart, "--out", tmp_path / "out")
    assert status == 0
    assert "share no text. They are compared by concepts alone." in notes
    assert "by concepts alone" in (tmp_path / "out" / "index.html").read_text("utf-8")
    assert "gained" in shown
    assert {file.stem for file in (tmp_path / "out").glob("*.csv")} == {"concepts", "changes"}

    with pytest.raises(UserError, match=r"share no text\. Nor do both have concepts"):
        compare([runs["tiny"], sweep(tiny, texts, tmp_path / "swept.duckdb")])


def test_notes_say_what_else_than_the_model_differs(runs, tiny, tmp_path, cli):
    def notes(other):
        status, _, found = cli("compare", runs["tiny"], other)
        assert status == 0
        return found

    assert notes(shutil.copy(runs["tiny"], tmp_path / "copy.duckdb")) == ""
    assert "their corpora, so even one model would gain and lose gloss" in notes(runs["other"])
    fewer = explain(tiny, TEXTS[:120], tmp_path / "fewer.duckdb", parser="ngram", top_k=3, top_m=1)
    assert "tiny and fewer differ in --top-m, so" in notes(fewer)
    assert "only tiny has gloss terms" in notes(fewer)


def test_samples_that_hardly_overlap_are_named_as_the_cause(tiny, tmp_path):
    files = [sweep(tiny, TEXTS, tmp_path / f"{n}.duckdb", keep=n) for n in (30, 50)]
    with pytest.raises(UserError, match="A larger --keep"):
        compare(files)


def test_a_step_with_no_matches_is_a_gap_in_the_chart(runs, tiny, tmp_path):
    texts = [f"{text} 7" for text in TEXTS[:50]]
    apart = explain(tiny, texts, tmp_path / "apart.duckdb", parser="ngram", top_k=3)
    compare([apart, runs["tiny"], runs["shuffled"]], tmp_path / "out")
    with (tmp_path / "out" / "figures" / "matches.csv").open(encoding="utf-8-sig") as file:
        _, *rows = csv.reader(file)
    assert [(step, layer, share and float(share)) for step, layer, share in rows] == [
        (step, layer, share)
        for step, share in (("apart → tiny", ""), ("tiny → shuffled", 100))
        for layer in ORDERS
    ]


def test_runs_of_the_first_release_are_compared_as_they_are(tmp_path):
    folder = unpack(RELEASED / "version1", tmp_path)
    files = [folder / "classifier.duckdb", folder / "classifier.twin.duckdb"]
    before = [file.read_bytes() for file in files]
    tables = compare(files)
    assert matches_of(tables, "classifier") == {
        unit: (match, pytest.approx(r, abs=1e-5))
        for unit, (match, r) in naive_matches(*files, 10_000).items()
    }
    assert len(tables["concepts"]) > 0
    assert [file.read_bytes() for file in files] == before


def test_runs_in_order_get_lines_and_their_names_stay_text(runs, tmp_path, page):
    names = ["=1+1", "<img src=x>", "last"]
    files = [
        shutil.copy(db, tmp_path / f"{name}.duckdb")
        for name, db in zip(names, runs.values(), strict=True)
    ]
    compare(files, out := tmp_path / "out")
    with (out / "unit_matches.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["run", "layer", "unit", "other_run", "other_layer", "other_unit", "r"]
    pairs = {("'=1+1", names[1]), (names[1], "last")}
    assert {(x["run"], x["other_run"]) for x in rows} == pairs | {pair[::-1] for pair in pairs}

    page.goto((out / "index.html").as_uri())
    assert page.inner_text("h1") == " → ".join(names)
    assert page.locator("figure svg").count() == 2
    assert_fits_phones(page)
    links = page.eval_on_selector_all("main a", "all => all.map(a => a.getAttribute('href'))")
    assert [link for link in links if not (out / link).is_file()] == []


def test_files_of_one_name_are_told_apart_by_their_folders(runs, tmp_path):
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
        shutil.copy(runs["tiny"], tmp_path / name / "run.duckdb")
    tables = compare([tmp_path / name / "run.duckdb" for name in ("a", "b")])
    assert set(tables["unit_matches"]["run"].to_pylist()) == {"a", "b"}


def test_mistakes_are_named_and_lose_nothing(runs, tmp_path, cli):
    (tmp_path / "concepts.csv").write_text("mine")
    for arguments, message in (
        ([runs["tiny"]], "two or more"),
        ([runs["tiny"], runs["tiny"]], "given twice"),
        ([runs["tiny"], tmp_path / "concepts.csv"], "not a unitgloss run"),
        ([runs["tiny"], runs["other"], "--out", tmp_path], "would be overwritten"),
    ):
        status, _, error = cli("compare", *arguments)
        assert status == 2
        assert message in error
    assert [(x.name, x.read_text()) for x in tmp_path.iterdir()] == [("concepts.csv", "mine")]
