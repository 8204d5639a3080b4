"""`--units`, `--pool max` and `unitgloss activations`, held to PyTorch and to whole runs."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from support import ALPHABET, by_unit, query, small_corpus, tiny_weights
from unitgloss import jobs
from unitgloss.analysis import open_run
from unitgloss.common import UserError
from unitgloss.jobs import token_activations
from unitgloss.jobs.runs.live_model import open_live
from unitgloss.report import report
from unitgloss.report.deck import Deck
from unitgloss.report.explorer.routes import ROUTES, Live, Request
from unitgloss.report.units import pages
from unitgloss.serving import trace

UNITS = [("conv0", 4), ("conv1", 2), ("conv1", 9)]
SPELLED = "conv1:9,conv0:4, conv1:2,conv1:9"


def along(text):
    """The tiny model's layers, as [units, positions]."""
    embedding, *convolutions = tiny_weights()
    ids = [ALPHABET.index(c) + 2 if c in ALPHABET else 1 for c in text.lower()]
    x, layers = torch.tensor(embedding[ids].T), {}
    for depth, (weight, bias, padding) in enumerate(convolutions):
        x = torch.conv1d(x, torch.tensor(weight), torch.tensor(bias), padding=padding).relu()
        layers[f"conv{depth}"] = x.numpy()
    return layers


@pytest.fixture(scope="module")
def chosen(tiny, corpus, tmp_path_factory):
    db = tmp_path_factory.mktemp("chosen") / "run.duckdb"
    return jobs.explain(tiny, corpus, db, parser="ngram", units=SPELLED)


def test_chosen_units_get_what_they_get_in_a_whole_run(chosen, finished_run):
    assert query(chosen, "FROM layers") == [("conv0", 0, 1), ("conv1", 1, 2)]
    for sql in (
        "FROM activations",
        "FROM top_texts",
        "SELECT * EXCLUDE (concept_id) FROM alignments",
        "FROM selectivity",
        "SELECT layer, unit, auc, support FROM evidence",
    ):
        ours, whole = (by_unit(query(db, f"{sql} ORDER BY ALL")) for db in (chosen, finished_run))
        assert list(ours) == UNITS
        for unit, rows in ours.items():
            assert rows == [pytest.approx(row, abs=1e-4) for row in whole[unit]], sql


def test_a_run_of_chosen_units_is_read_and_goes_on(chosen, tiny, corpus, cli):
    assert "conv1, unit 9" in cli("show", chosen, "conv1", 9)[1]
    assert "Of conv1, it has 2, 9" in cli("show", chosen, "conv1", 1)[2]
    jobs.explain(tiny, corpus, chosen, parser="ngram", units=UNITS)
    with pytest.raises(UserError, match=r"other --units.*--overwrite"):
        jobs.explain(tiny, corpus, chosen, parser="ngram")
    jobs.validate(chosen, texts=2)
    jobs.study(chosen, "inclusion_alignments")
    for table in ("twin", "insertion", "inclusion_alignments"):
        assert query(chosen, f"SELECT DISTINCT layer, unit FROM {table} ORDER BY ALL") == UNITS


def test_the_report_has_a_card_for_each_chosen_unit(chosen, page, tmp_path, no_figures):
    site = report(chosen, tmp_path / "report").parent
    page.goto((site / "unit.html").as_uri() + "#conv1/2")
    page.get_by_role("link", name="Next").click()
    page.wait_for_function("document.title.includes('conv1, unit 9')")
    [(text,)] = query(
        chosen, "SELECT text FROM top_texts JOIN texts USING (text_id) WHERE unit = 9 AND rank = 1"
    )
    assert text in page.inner_text("main")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"units": "17"}, "with their layers"),
        ({"units": []}, "with their layers"),
        ({"units": "conv0:6"}, "no unit 6"),
        ({"units": "conv0:-1"}, "no unit -1"),
        ({"units": "conv7:0"}, "no layer"),
        ({"units": "conv0:0", "layers": "conv0"}, "Leave out --layers"),
    ],
)
def test_a_wrong_list_of_units_is_named(options, cause, tiny, tmp_path):
    with pytest.raises(UserError, match=cause):
        jobs.sweep(tiny, ["A text."], tmp_path / "run.duckdb", **options)


def test_pool_max_takes_peaks_of_texts_and_of_replicated_concepts(tiny, corpus, tmp_path):
    db = jobs.explain(tiny, corpus, tmp_path / "run.duckdb", parser="ngram", pool="max", repeats=3)
    texts = "SELECT layer, unit, activation, text FROM activations JOIN texts USING (text_id)"
    concepts = "SELECT layer, unit, doa, concat_ws(' ', concept, concept, concept) FROM alignments"
    for layer, unit, found, text in query(db, f"{texts} WHERE text_id < 9") + query(db, concepts):
        assert found == pytest.approx(along(text)[layer][unit].max(), abs=1e-4), text
    with pytest.raises(UserError, match=r"--pool max.*--overwrite"):
        jobs.sweep(tiny, corpus, db)


def test_ablation_sets_a_unit_to_its_mean_whatever_the_pooling(
    classifier, labelled_corpus, tmp_path
):
    def ablated(pool):
        job = classifier.folder, labelled_corpus, tmp_path / f"{pool}.duckdb"
        db = jobs.explain(*job, parser="ngram", pool=pool, top_k=2)
        rows = "SELECT depth, unit, text_id, loss FROM _ablated WHERE unit IS NOT NULL"
        return {row[:3]: row[3] for row in query(jobs.validate(db, checks="ablation"), rows)}

    means, peaks = ablated("mean"), ablated("max")
    shared = means.keys() & peaks.keys()
    assert len(shared) > 20
    assert [peaks[key] for key in shared] == pytest.approx([means[x] for x in shared], abs=1e-4)


@pytest.mark.parametrize("suffix", [".parquet", ".arrow"])
def test_activations_in_bulk_equal_pytorchs(suffix, tiny, tmp_path, cli, monkeypatch):
    monkeypatch.setattr(token_activations, "VALUES_IN_A_SHARD", 500)
    texts = small_corpus(20)
    (corpus := tmp_path / "corpus.txt").write_text("\n".join([texts[3], "", *texts]))
    command = "activations", tiny, corpus, "--units", SPELLED, "--out", tmp_path / f"a{suffix}"
    assert cli(*command)[0] == 0
    assert "--overwrite" in cli(*command)[2]
    table = pq.read_table(command[-1]) if suffix == ".parquet" else pa.ipc.open_file(command[-1])
    rows = (table if suffix == ".parquet" else table.read_all()).to_pylist()

    db = jobs.sweep(tiny, corpus, tmp_path / "run.duckdb")
    expected = [
        (*text, *unit) for text in query(db, "SELECT text_id, text FROM texts") for unit in UNITS
    ]
    assert [(x["text_id"], x["text"], x["layer"], x["unit"]) for x in rows] == expected
    for row in rows:
        pieces = (row["text"][a:b] for a, b in zip(row["starts"], row["stops"], strict=True))
        assert "".join(pieces) == row["text"]
        ours = along(row["text"])[row["layer"]][row["unit"]]
        np.testing.assert_allclose(row["activations"], ours, atol=1e-4)


def test_a_strided_layers_offsets_are_those_of_a_trace(tmp_path):
    text, out = "A small river in the north of Wales.", tmp_path / "a.parquet"
    jobs.activations("vdcnn_dbpedia", [text], out, units="block3:17")
    [row] = pq.read_table(out).to_pylist()
    traced = trace("vdcnn_dbpedia", text, layer="block3", unit=17).to_pydict()
    assert (row["starts"], row["stops"]) == (traced["start"], traced["end"])
    assert row["activations"] == pytest.approx(traced["activation"], abs=1e-5)


def test_an_empty_corpus_leaves_no_file(tiny, tmp_path):
    with pytest.raises(UserError, match="no text"):
        jobs.activations(tiny, [" "], tmp_path / "a.parquet", units="conv0:0")
    assert list(tmp_path.iterdir()) == []


def test_why_says_where_a_unit_fired_whatever_the_pooling(classifier, labelled_corpus, tmp_path):
    def places(pool):
        job = classifier.folder, labelled_corpus, tmp_path / f"{pool}.duckdb"
        db = jobs.explain(*job, parser="ngram", pool=pool, top_k=1)
        units = [unit for n in range(3) for unit in jobs.why(db, text_id=n).units]
        return [(unit["layer"], unit["unit"], unit["start"], unit["end"]) for unit in units]

    assert places("max") == places("mean")


def test_the_explorer_speaks_of_peaks_and_of_the_chosen_units(tiny, corpus, tmp_path):
    db = jobs.sweep(tiny, corpus, tmp_path / "run.duckdb", units=SPELLED, pool="max")
    [(text,)] = query(db, "SELECT text FROM top_texts JOIN texts USING (text_id) LIMIT 1")
    with open_run(db) as run, open_live(db, run.settings) as model:
        answer = ROUTES["text"](Live(run, model, None), Request({"text": text}))
        [page] = (each for each in pages(Deck.of_all(run)) if each.name == "text")
    assert len(answer["units"])
    for row in answer["units"].to_pylist():
        layer, unit = UNITS[row["id"]]
        assert row["activation"] == pytest.approx(along(text)[layer][unit].max(), abs=1e-4)
    assert page.context["peaks"]
