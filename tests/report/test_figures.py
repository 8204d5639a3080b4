"""Charts show the run's numbers, and users' text as it was typed."""

import csv
from collections import Counter
from functools import partial
from io import BytesIO
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pyarrow as pa
import pytest
from PIL import Image
from scipy.cluster.hierarchy import dendrogram as scipy_dendrogram

from support import WORDS, query, small_corpus
from unitgloss.analysis import open_run
from unitgloss.jobs import explain, study, validate
from unitgloss.jobs.studies.catalogue import CATALOGUE
from unitgloss.report.figures import svg, write_figures, writer
from unitgloss.report.figures.catalogue import GROUPS
from unitgloss.report.figures.fonts import label
from unitgloss.report.figures.forms import bars, heat_map, lines, scatter
from unitgloss.report.figures.images import render
from unitgloss.report.figures.section import Section
from unitgloss.report.figures.style import INK

SECTIONS = {section.name: section for group in GROUPS.values() for section in group}
CHECKS = {"twin", "second_evidence", "insertion", "ablation", "group_ablation", "class_effects"}
NAMES = [
    "</script><script>x()</script>", "\"a\" 'b' &amp;", "{{ 7*7 }}", r"$x_1$ \$ $\nope$", "_hidden",
    "שלום!", "مرحبا", "😀 👩‍👩‍👧", f"two  spaces {INK}",
]  # fmt: skip
AWKWARD = pa.table({"name": NAMES, "x": range(len(NAMES)), "y": np.arange(len(NAMES)) - 2.0})
FORMS = {
    "lines": partial(lines, x="name", y="y", by="name"),
    "bars": partial(bars, category="name", value="y", by="name", stacked=False),
    "heat_map": partial(heat_map, x="x", y="name", value="y", ticks="name"),
    "scatter": partial(scatter, x="x", y="y", by="name", label="name", log=True),
}


@pytest.fixture(scope="module")
def db(classifier, labelled_corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("figures")
    vectors = np.random.default_rng(0).normal(size=(len(WORDS), 3))
    rows = [f"{word.lower()} {x} {y} {z}\n" for word, (x, y, z) in zip(WORDS, vectors, strict=True)]
    (folder / "vectors.txt").write_text("".join(rows))
    db = explain(classifier.folder, labelled_corpus, folder / "a.duckdb", parser="ngram", top_k=3)
    study(validate(db, texts=3, corpus=small_corpus(120, seed=1)), vectors=folder / "vectors.txt")
    return db


def drawn(db, name):
    section = SECTIONS[name]
    with open_run(db) as run:
        return section.draw(run.sql(section.query or f"FROM {name}")).axes


def lengths(axes):
    """For each series, its bars' lengths from the top down."""
    return [[bar.get_width() for bar in series] for series in axes.containers]


def texts_of(element):
    return Counter(text.text for text in element.iterfind(".//{*}text"))


def only(monkeypatch, *sections):
    monkeypatch.setattr(writer, "GROUPS", {"Group": sections})


@pytest.mark.slow
def test_every_study_and_check_has_a_chart_in_three_files(db, tmp_path):
    with open_run(db) as run:
        shown = {each.name: each for each in write_figures(run, tmp_path)}
    in_another = {"frequency_correlation", "loss_correlation"}
    assert set(shown) == {*CATALOGUE, *CHECKS, "verdicts", "selectivity"} - in_another
    assert [chart.caption for chart in shown["concepts_per_layer"].charts] == ["conv0", "conv1"]
    ids = Counter()
    for chart in (chart for each in shown.values() for chart in each.charts):
        assert texts_of(ElementTree.parse(tmp_path / f"{chart.name}.svg"))
        assert Image.open(tmp_path / f"{chart.name}.png").info["dpi"][0] == pytest.approx(300, 0.01)
        assert len((tmp_path / f"{chart.name}.csv").read_text().splitlines()) > 1
        ids.update(filter(None, (e.get("id") for e in ElementTree.fromstring(chart.inline).iter())))
    assert set(ids.values()) == {1}


@pytest.mark.slow
def test_verdicts_and_sizes_are_drawn_to_scale(db):
    counts = Counter(query(db, "SELECT verdict, layer FROM evidence"))
    [axes] = drawn(db, "verdicts")
    verdicts = [text.get_text() for text in axes.figure.legends[0].texts]
    assert lengths(axes) == [[counts[v, "conv0"], counts[v, "conv1"]] for v in verdicts]
    assert [bar.get_x() + bar.get_width() for bar in axes.containers[-1]] == [6, 10]

    sizes = np.array([row[1:] for row in query(db, "FROM granularity")]).T
    assert lengths(drawn(db, "granularity")[0]) == pytest.approx(100 * sizes / sizes.sum(0))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["granularity", "pmi_alignments"])
def test_the_csv_has_the_percentages_that_are_drawn(name, db, tmp_path, monkeypatch):
    only(monkeypatch, SECTIONS[name])
    with open_run(db) as run:
        write_figures(run, tmp_path)
    rows = list(csv.DictReader((tmp_path / f"{name}.csv").read_text().splitlines()))
    shares = [[float(row[key]) for row in rows] for key in rows[0] if key.endswith("(%)")]
    assert lengths(drawn(db, name)[0]) == pytest.approx(np.array(shares))
    assert np.sum(shares, axis=0) == pytest.approx(100)


@pytest.mark.slow
def test_the_twin_stands_beside_the_trained_model(db):
    def shares(table):
        rows = query(db, f"SELECT layer, interpretable FROM {table} WHERE verdict <> 'dead'")
        return [100 * np.mean([x for at, x in rows if at == layer]) for layer in ("conv0", "conv1")]

    _, axes = drawn(db, "twin")
    assert axes.get_title() == "interpretable"
    expected = [shares("units NATURAL JOIN evidence"), shares("twin")]
    assert lengths(axes) == pytest.approx(np.array(expected))


@pytest.mark.slow
def test_ablation_shows_the_mean_and_two_standard_errors(db):
    rows = query(db, "FROM ablation WHERE contains AND layer = 'conv0'")
    excess = np.array([row[4] - row[5] for row in rows])
    margin = 2 * excess.std(ddof=1) / np.sqrt(len(excess))
    [axes] = drawn(db, "ablation")
    assert lengths(axes)[0][0] == pytest.approx(excess.mean())
    ends = axes.collections[0].get_segments()[0][:, 0]
    assert ends == pytest.approx([excess.mean() - margin, excess.mean() + margin])


@pytest.mark.slow
def test_the_dendrogram_is_scipys(db):
    merges = query(db, "SELECT left_node, right_node, distance, size FROM clusters WHERE size > 1")
    expected = scipy_dendrogram(np.array(merges), no_plot=True)
    branches = zip(expected["dcoord"], (np.array(expected["icoord"]) - 5) / 10, strict=True)
    found = [[*line.get_xdata(), *line.get_ydata()] for line in drawn(db, "clusters")[0].lines]
    assert sorted(found) == pytest.approx(np.array(sorted([*x, *y] for x, y in branches)))


def test_a_section_is_there_only_if_the_run_has_its_rows(finished_run, tmp_path, monkeypatch):
    declare = partial(Section, title="Title", reading="Reading.")
    only(
        monkeypatch,
        *(SECTIONS[name] for name in (*CHECKS, "clusters", "loss_effect", "length_bias")),
        declare(name="no_such_table", draw=FORMS["bars"]),
        declare(name="twin", table="FROM twin"),
        declare(name="layers", table="SELECT units FROM layers"),
    )
    with open_run(finished_run) as run:
        [shown] = write_figures(run, tmp_path)
    assert (shown.charts, shown.table.to_pydict()) == ([], {"units": [6, 10]})


def test_a_layers_name_is_its_charts_caption_and_never_a_path(awkward, tmp_path, monkeypatch):
    only(monkeypatch, SECTIONS["concepts_per_layer"], SECTIONS["verdicts"])
    with open_run(awkward) as run:
        commonest, verdicts = write_figures(run, tmp_path)
    layers = [layer for (layer,) in query(awkward, "SELECT layer FROM layers")]
    assert [chart.caption for chart in commonest.charts] == layers
    assert set(layers) <= set(texts_of(ElementTree.fromstring(verdicts.charts[0].inline)))
    assert [file.is_file() for file in tmp_path.iterdir()] == [True] * 9
    with (tmp_path / f"{commonest.charts[0].name}.csv").open(encoding="utf-8") as file:
        assert {row["layer"] for row in csv.DictReader(file)} == {layers[0]}


@pytest.mark.parametrize("form", FORMS)
def test_names_show_as_typed_whatever_the_users_settings(form):
    with matplotlib.rc_context({"text.usetex": True, "svg.fonttype": "path"}):
        drawing = render(FORMS[form], AWKWARD, NAMES[0])
        assert matplotlib.rcParams["text.usetex"]
    for source in (svg.standalone(drawing.svg), svg.inline(drawing.svg, "chart")):
        assert "<script" not in source and "style=" not in source
        texts = texts_of(ElementTree.fromstring(source))
        assert [texts[name] for name in NAMES] == [2] * len(NAMES)  # on an axis, and in the key
        assert not any("mathdefault" in text for text in texts if text)
    from_the_right = drawing.svg.iterfind(".//text[@direction='rtl']")
    assert {text.text for text in from_the_right} == {"שלום!", "مرحبا"}
    assert f'="{INK}"' not in source and "currentColor" in source


def test_a_label_is_one_line_of_whole_characters():
    assert label("a\nb\tc\0\uffff\u202e") == "a↵b⇥c\ufffd\ufffd\ufffd"
    assert label("👩‍👩‍👧" * 40) == "👩‍👩‍👧" * 40
    assert label("👩‍👩‍👧" * 41) == "👩‍👩‍👧" * 39 + "…"


def one_bar(name):
    rows = pa.table({"name": [name], "y": [1]})
    return render(partial(bars, category="name", value="y"), rows, "")


def test_the_png_joins_arabic_letters_and_runs_them_from_the_right():
    """Left-to-right marks hold the expected shapes in the order in which they are typed."""
    shapes = "\u200e\ufeb0\u200e\ufe92\u200e\ufea7"  # final zain, medial beh and initial khah
    typed, shaped, backwards = (
        np.array(Image.open(BytesIO(one_bar(name).png))) for name in ("خبز", shapes, "زبخ")
    )
    assert np.array_equal(typed[..., 0] < 128, shaped[..., 0] < 128)
    assert not np.array_equal(typed, backwards)


@pytest.mark.filterwarnings("error")
def test_a_character_that_no_font_has_is_named_and_stays_in_the_svg():
    unassigned = "\U000dfff0"
    drawing = one_bar(f"😀 {unassigned}")
    assert f"boxes for {unassigned}, " in drawing.warning
    assert f"😀 {unassigned}" in texts_of(drawing.svg)


def test_forms_put_each_value_in_its_place_and_leave_gaps():
    rows = pa.table({
        "at": [2, 0, 1, 0], "word": ["the", "the", "cat", "the"], "by": ["b", "b", "b", "a"],
        "value": [-4.0, 1.0, None, float("inf")],
    })  # fmt: skip
    [first, _] = lines(rows, "at", "value", by="by").axes[0].lines
    np.testing.assert_array_equal(first.get_xydata(), [[0, 1], [1, np.nan], [2, -4]])
    axes = heat_map(rows, "at", "by", "value", ticks="word").axes[0]
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["the", "the", "cat"]
    [mesh] = axes.collections
    assert (mesh.get_array().tolist(), mesh.get_clim()) == ([[-4, 1, None], [None] * 3], (-4, 4))


def test_the_same_numbers_give_the_same_files():
    first, second = one_bar("a"), one_bar("a")
    assert (first.png, svg.standalone(first.svg)) == (second.png, svg.standalone(second.svg))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", FORMS)
def test_a_chart_of_nothing_but_nulls_is_drawn_empty(form):
    rows = pa.table({"name": ["a"], "x": [0], "y": pa.array([None], pa.float64())})
    assert texts_of(render(FORMS[form], rows, "").svg)["a"]
