"""`states` and `probe`, against a NumPy loop and scikit-learn."""

import json
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.stats import binomtest
from sklearn.linear_model import Ridge

from planted_lstm import NUMBER_UNIT
from recurrent_models import WORDS, naive_components, random_lm
from support import query, small_corpus
from unitgloss.analysis import open_run
from unitgloss.common import UserError
from unitgloss.diagnostics import probe, states
from unitgloss.export import export_model
from unitgloss.report.figures import images
from unitgloss.report.figures.sections import probes
from unitgloss.report.figures.sections import states as state_charts
from unitgloss.serving import trace
from unitgloss.serving.model import load_model
from unitgloss.text.annotations import Wanted, read_annotated

LM = random_lm()
RNG = random.Random(0)
SENTENCES = [RNG.choices(WORDS[2:], k=RNG.randint(4, 6)) for _ in range(70)]
SENTENCES += SENTENCES[:20]
GATES = [naive_components(LM, "lstm", list(map(WORDS.index, words))) for words in SENTENCES]
DATA = {
    "text": [" ".join(words) for words in SENTENCES],
    "planted": [list(gates["lstm1.c"] @ [1, -2, 0, 3, 0] + 4) for gates in GATES],
    "ending": [" ".join(word[-1] for word in words) for words in SENTENCES],
    "group": [f"{len(words)} words" for words in SENTENCES],
}
LAYERS = ["lstm0.h", "lstm1.c"]


@pytest.fixture(scope="module")
def lm(tmp_path_factory):
    return export_model(LM, tmp_path_factory.mktemp("lm") / "lm", tokenizer=WORDS, start="")


@pytest.fixture(scope="module")
def probed(lm, tmp_path_factory):
    before, db = load_model(lm).hash, tmp_path_factory.mktemp("probed") / "run.duckdb"
    options = {"layers": LAYERS, "steps": (0, 9), "penalty": 0.01, "masking": True}
    result = probe(lm, DATA, db, targets=["planted", "ending"], **options)
    assert load_model(lm).hash == before  # the network's weights never change
    return result


def rows(result, table, **where):
    found = result.table(table).to_pylist()
    return [row for row in found if all(row[key] == value for key, value in where.items())]


def naive_probe(result, layer, step=None):
    """Scikit-learn's ridge for `planted`, and a function that scores it on any layer and step."""
    splits = result.table("sequences").sort_by("item_id")["split"].to_pylist()

    def samples(split, layer, step):
        pairs = [
            pair
            for gates, values, own in zip(GATES, DATA["planted"], splits, strict=True)
            for position, pair in enumerate(zip(gates[layer], values, strict=True))
            if own == split and step in (None, position)
        ]
        return map(np.array, zip(*pairs, strict=True))

    x, y = samples("train", layer, step)
    ridge = Ridge(0.01 * np.median(x.std(axis=0)) ** 2).fit(x, y)

    def score(layer, step):
        x, y = samples("test", layer, step)
        return np.corrcoef(ridge.predict(x), y)[0, 1]

    return score


def test_every_gate_is_stored_at_every_word(lm, tmp_path, cli):
    db, texts = tmp_path / "run.duckdb", [DATA["text"][0], DATA["text"][1], DATA["text"][0]]
    status, out, _ = cli("states", lm, *(f"--text={t}" for t in texts), "--units", 3, "--db", db)
    assert status == 0
    assert f"{GATES[0]['lstm1.f'][1, 3]:.3f}" in out
    stored = query(db, "SELECT item_id, layer, position, unit, word, activation FROM states")
    assert len(stored) == 12 * 5 * len(" ".join(texts).split())
    for item, layer, position, unit, word, activation in stored:
        assert word == SENTENCES[item % 2][position]
        assert activation == pytest.approx(GATES[item % 2][layer][position, unit], abs=1e-5)


@pytest.mark.parametrize("pool", ["last", "mean"])
def test_a_words_state_in_a_cnn_comes_from_its_own_characters(tiny, tmp_path, pool):
    text, layer = "An old  river", load_model(tiny).layers[-1].name
    result = states(tiny, None, tmp_path / "run.duckdb", text=text, layers=layer, pool=pool)
    along = trace(tiny, text, layer=layer, unit=2)["activation"].to_numpy()
    words = along[0:2], along[3:6], along[7:12]
    expected = [word.mean() if pool == "mean" else word[-1] for word in words]
    assert [r["activation"] for r in rows(result, "states", unit=2)] == pytest.approx(expected)
    assert result.table("sequences")["text"].to_pylist() == [text]


def test_a_text_is_probed_on_a_cnns_mean_activations(tiny, finished_run, tmp_path):
    layer, texts = load_model(tiny).layers[0].name, small_corpus(80)
    of_unit = "SELECT activation FROM activations WHERE layer = ? AND unit = 1 ORDER BY text_id"
    data = {"text": texts, "y": [value for (value,) in query(finished_run, of_unit, layer)]}
    result = probe(tiny, data, tmp_path / "run.duckdb", targets="y", penalty=0, layers=layer)
    [scores], [weights] = rows(result, "probe_scores"), rows(result, "probe_weights")
    assert weights["weights"] == pytest.approx([0, 1, 0, 0, 0, 0], abs=1e-4)
    assert (scores["score"], scores["mse"], scores["samples"]) == pytest.approx(
        (1, 0, 16), abs=1e-6
    )
    assert scores["untrained"] < 0.99 and scores["control"] < 0.6
    assert rows(result, "probe_units", rank=1)[0]["unit"] == 1


def test_copies_of_a_sentence_are_kept_and_fall_on_one_side(probed):
    sides = {(row["text"], row["split"]) for row in rows(probed, "sequences")}
    assert (len(rows(probed, "sequences")), len(sides)) == (90, 70)
    assert sum(split == "test" for _, split in sides) == 14


def test_scores_and_both_matrices_are_those_of_a_naive_probe(probed):
    for layer in LAYERS:
        [row] = rows(probed, "probe_scores", target="planted", layer=layer, subset=None)
        assert row["score"] == pytest.approx(naive_probe(probed, layer)(layer, None), abs=1e-4)
        assert row["low"] <= row["score"] <= row["high"] and row["untrained"] < row["score"]
    assert row["r2"] > 0.999
    temporal = rows(probed, "temporal_generalisation", target="planted", subset=None)
    assert len(temporal) == 2 * 6 * 6
    by_step = {
        (x, step): naive_probe(probed, x, step) for x in LAYERS for step in (None, *range(6))
    }
    for cell in temporal:  # the diagonal is among them: each step's own score
        expected = by_step[cell["layer"], cell["trained_step"]](cell["layer"], cell["tested_step"])
        assert cell["score"] == pytest.approx(expected, abs=1e-3)
    spatial = rows(probed, "spatial_generalisation", target="planted", subset=None)
    assert len(spatial) == 7 * 2 * 2
    for cell in spatial:
        expected = by_step[cell["trained_layer"], cell["step"]](cell["tested_layer"], cell["step"])
        assert cell["score"] == pytest.approx(expected, abs=1e-3)


def test_accuracy_and_its_baselines_follow_from_the_predictions(probed):
    where = {"target": "ending", "layer": "lstm0.h"}
    for scores in rows(probed, "probe_scores", **where):
        found = [
            row
            for row in rows(probed, "probe_predictions", **where)
            if scores["subset"] in (None, DATA["group"][row["item_id"]])
        ]
        for name, column in {
            "trained": "score",
            "untrained": "untrained",
            "control": "control",
        }.items():
            hits = [r["class"] == r["predicted_class"] for r in found if r["probe"] == name]
            assert (scores[column], scores["samples"]) == (pytest.approx(np.mean(hits)), len(hits))
        real = [
            SENTENCES[r["item_id"]][r["position"]][-1] for r in found if r["probe"] == "trained"
        ]
        assert real == [r["class"] for r in found if r["probe"] == "trained"]
        assert scores["majority"] == pytest.approx(max(map(real.count, real)) / len(real))
    control = rows(probed, "probe_predictions", probe="control", **where)
    labels = {(SENTENCES[r["item_id"]][r["position"]], r["class"]) for r in control}
    assert len(labels) == len(dict(labels)) and any(word[-1] != c for word, c in labels)


def test_a_number_that_is_held_gives_a_constant_matrix(planted_lstm, tmp_path):
    options = {"agreement": True, "limit": 10, "layers": "lstm0.h,lstm1.c", "steps": (0, 1)}
    result = probe(planted_lstm, "agreement", tmp_path / "run.duckdb", **options)
    cells = rows(result, "temporal_generalisation", layer="lstm1.c", subset=None)
    assert [cell["score"] for cell in cells] == [1] * 4
    assert rows(result, "probe_units", layer="lstm1.c", rank=1)[0]["unit"] == NUMBER_UNIT
    assert {row["subset"] for row in rows(result, "probe_scores")} == {None, "model right"}
    trained_on = "FROM _verbs JOIN sequences USING (item_id) WHERE split = 'train'"
    assert len(set(query(result, f"SELECT count(*) {trained_on} GROUP BY number"))) == 1


def test_time_constant_activations_give_a_constant_matrix(tmp_path):
    frozen = random_lm("srn", layers=1)
    frozen.rnn.weight_hh_l0.data[:] = 0  # so a repeated word repeats its state
    model = export_model(frozen, tmp_path / "lm", tokenizer=WORDS, start="")
    texts = [f"{a} {a} {a} {b}" for a in WORDS[2:] for b in WORDS[2:]]
    data = {"text": texts, "label": [RNG.choice("xxy") for _ in texts]}
    result = probe(model, data, tmp_path / "run.duckdb", steps=(0, 2), untrained=False)
    cells = [cell["score"] for cell in rows(result, "temporal_generalisation")]
    assert len(cells) == 9
    assert len(set(cells)) == 1
    assert 0 < cells[0] < 1
    # A text's three samples are one: the interval is Wilson's, for the number of texts.
    [row] = rows(result, "probe_scores")
    wilson = binomtest(round(row["score"] * row["texts"]), row["texts"]).proportion_ci(
        method="wilson"
    )
    assert (row["low"], row["high"]) == pytest.approx(tuple(wilson), abs=1e-4)


def test_the_command_scores_a_test_file_and_never_trains_on_it(lm, tmp_path, cli):
    lines = [
        f"{text}\t{ending}\n" for text, ending in zip(DATA["text"], DATA["ending"], strict=True)
    ]
    for name, part in (("train.tsv", lines[:60]), ("test.tsv", lines[50:70])):
        (tmp_path / name).write_text("sentence\ttags\n" + "".join(part))
    command = ["probe", lm, tmp_path / "train.tsv", "--test", tmp_path / "test.tsv"]
    command += [
        "--targets=tags",
        "--layers=lstm0.h",
        "--no-untrained",
        "--db",
        tmp_path / "a.duckdb",
    ]
    status, out, _ = cli(*command)
    assert status == 0
    assert "tags: accuracy on held-out texts" in out
    sides = query(
        tmp_path / "a.duckdb", "SELECT split, count(*) FROM sequences GROUP BY 1 ORDER BY 1"
    )
    assert sides == [("test", 20), ("train", 50), ("unused", 10)]
    assert cli(*command)[1] == out == cli("show", tmp_path / "a.duckdb", "probe:train")[1]


def test_every_format_gives_the_same_words_and_values(tmp_path):
    row = {"id": 1, "tokens": ["New York", "sleeps"], "upos": ["PROPN", "VERB"]}
    (tmp_path / "a.jsonl").write_text(json.dumps(row))
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / "a.parquet")
    (tmp_path / "a.csv").write_text(
        f'id;Tokens;upos\r\n1;"{row["tokens"]}";{row["upos"]}\r\n;;\r\n'
    )
    (tmp_path / "a.conllu").write_text(
        "# text = New York sleeps\n1-2\tx" + "\t_" * 8 + "\n"
        "1\tNew York\t_\tPROPN\t_\tNumber=Sing\t2\tnsubj\t_\t_\n"
        "2\tsleeps\t_\tVERB\t_\t_\t0\troot\t_\t_\n\n"
    )
    items = list(read_annotated(tmp_path, Wanted(targets=("upos",)), None))
    assert [(item.words, item.values["upos"]) for item in items] == [
        (row["tokens"], row["upos"])
    ] * 4
    [item] = read_annotated(tmp_path / "a.conllu", Wanted(targets=("number",)), None)
    assert item.values == {"Number": ["Sing", ""]}


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"targets": None}, "Give --targets"),
        ({}, {"targets": "nothing"}, 'no column "nothing"'),
        ({"ending": ["a", *DATA["ending"][1:]]}, {}, 'line 1: . words, but "ending" has 1'),
        (
            {"ending": ["n/a", *map(str, range(89))]},
            {},
            'line 1: "n/a" in "ending" is not a number',
        ),
        ({"ending": ["a"] * 90}, {}, "one value"),
        ({"at": [9] * 90}, {"align_column": "at"}, 'line 1: the column "at" needs a word'),
        ({}, {"test": DATA}, "Every training text is also a test text"),
        ({}, {"steps": (3, 1)}, "--steps takes"),
        ({}, {"held_out": 1}, "--held-out must be below 1"),
        ({}, {"agreement": True}, "finds its own columns"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(lm, tmp_path, change, options, message):
    with pytest.raises(UserError, match=message):
        probe(lm, DATA | change, tmp_path / "run.duckdb", **{"targets": "ending"} | options)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_report_has_rows_for_each_section(probed, lm):
    states(lm, DATA, probed.db, layers="lstm0.f", name="groups")
    states(lm, None, probed.db, text="the <b>cat</b> runs", layers=LAYERS)
    with open_run(probed) as run:
        for section in state_charts.SECTIONS + probes.SECTIONS:
            assert run.sql(section.query or section.table), section.name
        matrix = probes.SECTIONS[-1]
        rows = run.sql(f"FROM ({matrix.query}) WHERE target LIKE '%ending'")
        assert "trained on" in images.render(matrix.draw, rows, "").svg.itertext()
