"""What a report holds, against the run and the model. test_report_pages.py has a browser."""

import json
import re
import shutil

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import by_unit, query, small_corpus, tiny_model
from unitgloss.analysis import open_run
from unitgloss.diagnostics.diagnosis import diagnose
from unitgloss.jobs import explain, sweep
from unitgloss.jobs.runs.live_model import _under_characters
from unitgloss.report import chunks, overview, report, sample, shading
from unitgloss.report.numbering import Numbering
from unitgloss.report.script_data import to_json
from unitgloss.serving import trace
from unitgloss.serving.model import load_model

UNITS = st.sets(st.integers(0, 5), min_size=1)

pytestmark = pytest.mark.usefixtures("no_figures")


def data(site, name):
    return json.loads(f"[{(site / 'data' / f'{name}.js').read_text()[8:-3]}]")[1]


def rows(site, table):
    """Of all the cards, with each example's text."""
    run, found = data(site, "run"), []
    for chunk in range(-(-sum(run["swept"]["units"]) // run["unitsAFile"])):
        columns = data(site, f"cards/{chunk}")[table]
        found += pa.table(columns).to_pylist()
    for row in found if table == "examples" else ():
        file, index = divmod(row["text"], run["swept"]["textsAFile"])
        row |= {name: values[index] for name, values in data(site, f"texts/{file}").items()}
    return found


def values_of(example):
    return np.array([ord(level) - ord("n") for level in example["levels"]]) / 15 * example["peak"]


def words(page):
    return " ".join(re.sub("<[^>]*>", "", page.read_text("utf-8")).split())


def matrix(db):
    """The units in order, and their activations as [units, texts]."""
    ordered = "FROM activations JOIN layers USING (layer) ORDER BY depth, unit, text_id"
    found = by_unit(query(db, f"SELECT layer, unit, activation {ordered}"))
    return list(found), np.float32(list(found.values()))[:, :, 0]


@pytest.fixture(scope="module")
def site(awkward, tmp_path_factory):
    """Cut into more files than so small a run needs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("unitgloss.report.figures.writer.GROUPS", {})
        patch.setattr(chunks, "UNITS_A_FILE", 3)
        patch.setattr(chunks, "BYTES_OF_TEXTS", 500)
        return report(awkward, tmp_path_factory.mktemp("site")).parent


@pytest.fixture
def copy(finished_run, tmp_path):
    """Of a run, in a place from which its model cannot be found."""
    (tmp_path / "moved").mkdir()
    return shutil.copy(finished_run, tmp_path / "moved" / "run.duckdb")


def test_cards_have_the_runs_texts(awkward, site):
    units, _ = matrix(awkward)
    found = {
        (*units[row["id"]], row["place"], row["text"])
        for row in rows(site, "examples")
        if row["part"] == "top"
    }
    top = "FROM top_texts JOIN texts USING (text_id) JOIN units USING (layer, unit) WHERE NOT dead"
    assert found == set(query(awkward, f"SELECT layer, unit, rank, text {top}"))


def test_shading_averages_to_the_stored_activation(site):
    examples = [row for row in rows(site, "examples") if "İ" not in row["text"]]
    assert len(examples) > 100
    for row in examples:
        assert len(row["levels"]) == len(row["text"])
        assert values_of(row).mean() == pytest.approx(row["activation"], abs=row["peak"] / 29)


def test_shading_of_strided_layers_is_the_trace(tmp_path):
    db = sweep("vdcnn_dbpedia", ["Her first 🙂 album, İt is.", "Oslo"], tmp_path / "run.duckdb")
    examples = rows(report(db, tmp_path / "site").parent, "examples")
    row = max((row for row in examples if 192 <= row["id"] < 448), key=lambda row: row["peak"])
    expected = np.zeros(len(row["text"]))
    found = trace("vdcnn_dbpedia", row["text"], layer="block2", unit=row["id"] - 192)
    for position in found.to_pylist():
        here = expected[position["start"] : position["end"]]
        here[:] = np.maximum(here, position["activation"])
    np.testing.assert_allclose(values_of(row), expected, atol=row["peak"] / 29)


@settings(max_examples=50)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.integers(-9, 9)), min_size=1))
def test_a_character_takes_the_strongest_position_over_it(steps):
    advance, width, values = np.array(steps).T
    starts = advance.cumsum()
    spans = np.stack([starts, np.maximum.accumulate(starts + width)], axis=1)
    length = spans.max() + 2
    over = [values[(spans[:, 0] <= at) & (at < spans[:, 1])] for at in range(length)]
    [found] = _under_characters(np.float32([values]), spans, length)
    assert found.tolist() == [max(each, key=abs, default=0) for each in over]
    [stored] = shading.encode([found]).to_pylist()
    np.testing.assert_allclose(values_of(stored), found, atol=stored["peak"] / 29)


def test_marks_are_the_concepts_wherever_the_run_found_them(awkward, site):
    units, _ = matrix(awkward)
    concepts = by_unit(query(awkward, "SELECT layer, unit, concept, concept_id FROM alignments"))
    occurrences = set(query(awkward, "FROM occurrences"))
    for row in rows(site, "examples"):
        own, marks = concepts[units[row["id"]]], np.reshape(row["marks"], (-1, 3))
        assert all(own[c][0] in row["text"][start:end].lower() for c, start, end in marks)
        assert all(end - start <= len(own[c][0]) for c, start, end in marks)
        present = {c for c, (_, key) in enumerate(own) if (key, row["text_id"]) in occurrences}
        assert set(marks[:, 0]) == present


def test_histograms_labels_and_similar_units_are_numpys(awkward, site):
    units, values = matrix(awkward)
    labels = np.array(query(awkward, "SELECT label FROM texts ORDER BY text_id"))[:, 0]
    having = "SELECT layer, unit, text_id FROM alignments JOIN occurrences USING (concept_id)"
    containing = by_unit(sorted(query(awkward, having)))
    live = [row["id"] for row in rows(site, "histogram")]
    assert live == np.flatnonzero(np.ptp(values, axis=1)).tolist()
    for row in rows(site, "histogram"):
        own = values[row["id"]]
        has = np.isin(np.arange(len(own)), containing[units[row["id"]]])
        for name, chosen in (("containing", has), ("without", ~has)):
            edges = np.linspace(own.min(), own.max(), 33)[1:]
            below = own[chosen, None] - edges  # one on an edge may fall to either side
            counts = np.cumsum(row[name])
            assert ((below < -1e-6).sum(0) <= counts).all() and counts[-1] == chosen.sum()
            assert (counts <= (below <= 1e-6).sum(0)).all()
    assert len(rows(site, "labels")) == 3 * len(live)
    for row in rows(site, "labels"):
        own = values[row["id"]]
        expected = (own[labels == row["name"]].mean() - own.mean()) / own.std()
        assert row["value"] == pytest.approx(expected, abs=1e-3)
    for unit, correlations in zip(live, np.corrcoef(values[live]), strict=True):
        ranked = sorted(zip(correlations, live, strict=True), reverse=True)
        expected = [(other, pytest.approx(r, abs=1e-3)) for r, other in ranked[1:6] if r > 0]
        found = [(row["other"], row["r"]) for row in rows(site, "similar") if row["id"] == unit]
        assert found == expected


def test_a_large_run_is_sampled(awkward, monkeypatch):
    monkeypatch.setattr(sample, "MOST_VALUES", 7 * 100)
    with open_run(awkward) as run:
        taken = sample.Sample(run)
    counts = taken.tables(range(7))["histogram"].to_pylist()
    assert {sum(row["containing"] + row["without"]) for row in counts} == {taken.size} == {100}


@pytest.mark.parametrize("most", [200, 10])
def test_a_small_sample_does_not_lose_the_texts_with_a_concept(most, awkward, site, monkeypatch):
    monkeypatch.setattr(sample, "MOST_VALUES", 7 * 5)
    monkeypatch.setattr(sample, "CONTAINING_TEXTS", most)
    with open_run(awkward) as run:
        taken = sample.Sample(run).tables(range(7))["histogram"]
    found = np.array(taken["containing"].to_pylist())
    whole = np.array([row["containing"] for row in rows(site, "histogram")])
    assert (found <= whole).all() and (found == whole).all() == (most == 200)
    assert (found.sum(axis=1) >= whole.sum(axis=1).clip(max=most // 3)).all()


def test_an_untested_label_shows_no_auc_and_names_no_unit_that_has_a_better(awkward, site):
    joined = "JOIN layers USING (layer) ORDER BY depth, unit"
    own = f"FROM alignments JOIN concept_evidence USING (layer, unit, concept_id) {joined}, rank"
    judged = query(awkward, f"SELECT layer, unit, concept, auc, q_value, verdict {own}")
    assert any(auc is not None and q is None for *_, auc, q, _ in judged)
    untested = [q is None for *_, q, _ in judged]
    assert [row["auc"] is None for row in rows(site, "concepts")] == untested
    assert [auc is None for auc in data(site, "index")["alignments"]["auc"]] == untested
    tests = query(awkward, f"SELECT q_value IS NULL FROM evidence {joined}")
    assert [(auc is None,) for auc in data(site, "index")["units"]["auc"]] == tests
    units, labels = matrix(awkward)[0], by_unit(judged)
    for row in rows(site, "similar"):
        names = [(each[0], each[-1] != "supported") for each in labels[units[row["other"]]]]
        assert (row["concept"], row["doubted"]) == min(names, key=lambda name: name[1])


def test_a_parsers_path_loses_only_its_folder():
    assert overview._without_folders("benepar:/home/models/english") == "benepar:english"
    assert overview._without_folders("10") == "10"


@settings(max_examples=50)
@given(st.lists(st.dictionaries(st.sampled_from("abcde"), UNITS), min_size=2, max_size=2))
def test_a_numbering_of_both_kinds_has_every_unit_once_and_the_layers_in_order(kinds):
    first, second = (Numbering({x: sorted(each[x]) for x in sorted(each)}) for each in kinds)
    both = first | second
    places = [(layer, unit) for layer, units in both.units.items() for unit in units]
    assert sorted(places) == sorted({(x, unit) for each in kinds for x in each for unit in each[x]})
    assert [list(both.find(*place)) for place in places] == [[n] for n in range(len(places))]
    assert not both.find("a", 9) and not both.find("a", -1) and not both.find("z", 0)
    for each in (first, second):
        assert [layer for layer in both.units if layer in each.units] == list(each.units)


def test_numbers_and_texts_in_data():
    table = pa.table({"x": [0.1, 0, 1234567, -1e-30, np.nan, -np.inf, None]})
    text = to_json({"table": table, "text": "</script><!-- \u2028🙂"})
    assert text.isascii() and "<" not in text
    assert json.loads(text) == {
        "table": {"x": [0.1, 0, 1234600, pytest.approx(-1e-30, abs=0), None, None, None]},
        "text": "</script><!-- \u2028🙂",
    }


def test_a_report_names_no_path(awkward, site):
    files = [file for file in site.rglob("*") if file.is_file()]
    assert not any(awkward.parent.name in file.read_text("utf-8") for file in files)


def test_shading_that_runs_out_of_time_begins_with_the_best_unit_and_says_so(awkward, tmp_path):
    page = report(awkward, tmp_path, shading=1e-9)
    assert "shaded under only 4 of the cards" in words(page).replace("&#39;", "")
    units, _ = matrix(awkward)
    [best] = query(
        awkward,
        "SELECT layer, unit FROM evidence JOIN layers USING (layer) WHERE verdict = 'supported' "
        "ORDER BY auc_low DESC, depth, unit LIMIT 1",
    )
    own = [row for row in rows(tmp_path, "examples") if units[row["id"]] == best]
    assert [row["levels"] is not None for row in own[:5]] == [True] * 4 + [False]


def test_without_its_model_a_report_says_what_it_lacks(copy, tiny, tmp_path, cli):
    page = tmp_path / "site" / "index.html"
    status, out, error = cli("report", copy, "--out", page.parent)
    assert (status, out.strip()) == (0, page.as_uri())
    assert "the model was not found" in error and "the model was not found" in words(page)
    other = tiny_model(tmp_path / "other", seed=1)
    assert "is not the model" in cli("report", copy, "--out", page.parent, "--model", other)[2]
    assert "because of --shading 0" in words(report(copy, page.parent, shading=0))
    assert "not shaded" not in words(report(copy, page.parent, model=tiny))


@pytest.mark.parametrize("stage", ["sweep", "match"])
def test_every_page_of_an_unfinished_run_says_so(stage, copy, tmp_path):
    later = {"sweep": "top_texts|alignments|match|evidence", "match": "evidence"}[stage]
    with duckdb.connect(copy) as connection:
        change = "UPDATE run SET value = ? WHERE key ~ ('stage.(' || ? || ').state')"
        connection.execute(change, ["pending", later]).execute(change, ["running", stage])
        connection.execute("DELETE FROM _evidence")
    site = report(copy, tmp_path / "site", shading=0).parent
    for page in site.glob("*.html"):
        assert f"This run is unfinished, at {stage}." in words(page)
    assert (site / "units.html").exists() == (stage == "match")
    if stage == "match":  # some occurrences would pass for all of them
        assert set(data(site, "index")["concepts"]["texts"]) == {None}
        assert not any(any(row["containing"]) for row in rows(site, "histogram"))


def test_a_run_without_its_shard_files_still_has_cards(tiny, tmp_path, capsys):
    db = sweep(tiny, small_corpus(20), tmp_path / "run.duckdb", shards=tmp_path / "shards")
    shutil.rmtree(tmp_path / "shards")
    site = report(db, tmp_path / "site").parent
    assert "activations are missing" in capsys.readouterr().err
    assert rows(site, "examples") and "histogram" not in data(site, "cards/0")


def test_a_run_of_only_diagnostics(tiny, tmp_path, cli):
    db, options = tmp_path / "run.duckdb", {"items": {}, "settings": {}, "options": {}}
    with diagnose("score", load_model(tiny), db, data="folder/verbs.txt", **options):
        pass
    with (
        pytest.raises(KeyboardInterrupt),
        diagnose("probe", load_model(tiny), db, data="nouns.txt", **options),
    ):
        raise KeyboardInterrupt
    text = words(report(db, tmp_path / "site"))
    assert "only diagnostics" in text and "score:verbs verbs.txt done" in text
    assert "unfinished, at probe:nouns." in text
    assert "no swept units" in cli("explore", db, "--port", 0)[2]


def test_a_run_whose_units_are_all_dead(tiny, tmp_path):
    page = report(explain(tiny, ["One text."], tmp_path / "run.duckdb"), tmp_path / "site")
    assert "0 of 16 units have supported concepts" in words(page)
    assert [row["dead"] for row in rows(page.parent, "figures")] == [True] * 16


def test_mistakes(finished_run, corpus, tmp_path, cli):
    (tmp_path / "index.html").write_text("mine")
    for arguments, message in {
        (finished_run, "--out", tmp_path): "did not write",
        (finished_run, "--out", corpus): "is a file",
        (finished_run, "--out", tmp_path / "new", "--shading", "nan"): "--shading must be a number",
        (corpus, "--out", tmp_path / "new"): "not a unitgloss run",
    }.items():
        status, _, error = cli("report", *arguments)
        assert status == 2, error
        assert message in error
    assert [file.name for file in tmp_path.iterdir()] == ["index.html"]
