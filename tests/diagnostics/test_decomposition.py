"""Contextual decomposition, held to the method's text and to PyTorch."""

from itertools import permutations

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from recurrent_models import WORDS, naive_components, random_lm, sigmoid
from support import query
from unitgloss.analysis import open_run
from unitgloss.diagnostics import decompose
from unitgloss.diagnostics.decomposition.splits import Foci, split_states
from unitgloss.export import export_model
from unitgloss.report.figures import images
from unitgloss.report.figures.sections import decomposition
from unitgloss.serving.model import load_model
from unitgloss.serving.network import Network

TEXT = "the cats near the dog run ."
START, TOKENS = [2, 1], [WORDS.index(word) for word in TEXT.split()]


def shares(activation, parts):
    """By trying every order."""
    found, orders = dict.fromkeys(parts, 0), list(permutations(parts))
    for order in orders:
        total = value = 0
        for name in order:
            total = total + parts[name]
            found[name] = found[name] + (activation(total) - value) / len(orders)
            value = activation(total)
    return found


def expand(gate, source, in_focus):
    """Each of a product's terms goes to beta or to gamma."""
    found = {"beta": 0, "gamma": 0}
    for g, s in ((g, s) for g in gate for s in source):
        ours = s == "beta" or (s == "bias" and (g == "beta" or (g == "bias" and in_focus)))
        found["beta" if ours else "gamma"] += gate[g] * source[s]
    return found


def naive_parts(module, focus):
    """For each step from the first of the focus, the top layer's h in two parts."""
    earlier = naive_components(module, "lstm", START + TOKENS[: min(focus)])
    h, c = (
        [{"beta": np.zeros(5), "gamma": earlier[f"lstm{depth}.{x}"][-1]} for depth in (0, 1)]
        for x in "hc"
    )
    for step in range(min(focus), len(TOKENS)):
        embedded = module.embedding.weight[TOKENS[step]].detach().numpy()
        x = {"beta": embedded * (step in focus), "gamma": embedded * (step not in focus)}
        for depth, weights in enumerate(module.rnn.all_weights):
            w, u, w_bias, u_bias = (each.detach().double().numpy() for each in weights)
            sums = {part: w @ x[part] + u @ h[depth][part] for part in x} | {
                "bias": w_bias + u_bias
            }
            i, f, g, o = (
                shares(function, {part: np.split(sums[part], 4)[gate] for part in sums})
                for gate, function in enumerate((sigmoid, sigmoid, np.tanh, sigmoid))
            )
            kept, written = expand(f, c[depth], step in focus), expand(i, g, step in focus)
            c[depth] = {part: kept[part] + written[part] for part in x}
            x = h[depth] = expand(o, shares(np.tanh, c[depth]), step in focus)
        yield x


@pytest.fixture(scope="module")
def lm(tmp_path_factory):
    return export_model(random_lm(), tmp_path_factory.mktemp("lm"), tokenizer=WORDS)


@pytest.fixture(scope="module")
def result(lm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("decomposed")
    (folder / "texts.txt").write_text(f"{TEXT}\ncats\nthe bird runs\n")
    return decompose(lm, folder / "texts.txt", folder / "run.duckdb", focus="near the dog")


@pytest.mark.parametrize("cell", ["srn", "relu", "gru", "lstm"])
def test_the_parts_add_up_to_every_state_at_every_step(cell, tmp_path):
    module, rng = random_lm(cell, seed=1), np.random.default_rng(0)
    network = Network.of(load_model(export_model(module, tmp_path / "lm", tokenizer=WORDS)))
    tokens = rng.integers(len(WORDS), size=(20, 12))
    foci = Foci(rng.random(20) < 0.3, rng.random((20, 12)) < 0.2, rng.random((20, 12)) < 0.2)
    steps = list(split_states(network, tokens, foci))
    for row, ids in enumerate(tokens):
        expected = naive_components(module, cell, [*START, *ids])
        for name in network.columns:
            sums = [(step[name].beta + step[name].gamma)[row] for step in steps]
            assert_allclose(sums, expected[name][len(START) :], atol=1e-5)

    late = np.tile(np.arange(12) == 7, (20, 1))
    steps = list(split_states(network, tokens, Foci(late[:, 0], late, late)))
    begun = [any(parts.beta.any() for parts in step.values()) for step in steps]
    assert begun == [False] * 7 + [True] * 5


@pytest.mark.parametrize("focus", [[0], [1], [5], [2, 3, 4]])
def test_contributions_follow_the_methods_rules(result, focus):
    module = random_lm()
    found = query(
        result.db,
        "SELECT contribution, rest FROM contributions "
        "WHERE item_id = 0 AND focus_position = ? AND focus = ? ORDER BY position",
        focus[0],
        " ".join(TEXT.split()[step] for step in focus),
    )
    rows = module.decoder.weight.detach().numpy()[TOKENS[focus[0] + 1 :]]
    parts = zip(rows, naive_parts(module, focus), strict=False)
    assert_allclose(found, [(row @ h["beta"], row @ h["gamma"]) for row, h in parts], atol=1e-5)


def test_both_parts_and_the_bias_give_the_logit_but_single_tokens_do_not(result):
    logits = random_lm()(torch.tensor([START + TOKENS]))[0, len(START) :].detach().numpy()
    rows = result.table("contributions").to_pylist()
    for row in (row for row in rows if row["item_id"] == 0):
        expected = logits[row["position"], WORDS.index(row["word"])]
        assert row["contribution"] + row["rest"] + row["bias"] == pytest.approx(expected, abs=1e-5)
        assert row["logit"] == pytest.approx(expected, abs=1e-5)
    singles = [row for row in rows if (row["kind"], row["word"]) == ("token", "run")]
    assert len(singles) == 5
    total = sum(row["contribution"] for row in singles) + singles[0]["bias"]
    assert total != pytest.approx(singles[0]["logit"], abs=1e-3)
    assert {row["word"] for row in rows if row["item_id"] == 1} == {"<unk>", "runs"}


def test_a_planted_networks_verb_is_traced_to_its_subject(planted_lstm, tmp_path, cli):
    model, db = planted_lstm, tmp_path / "run.duckdb"
    status, printed, _ = cli(
        "decompose", model, "agreement", "--agreement", "--limit=3", "--db", db
    )
    assert status == 0
    assert "by subject" in printed
    assert query(db, "SELECT DISTINCT items, accuracy, by_subject FROM decomposed_agreement") == [
        (3, 1, 1)
    ]
    attractor = """
        SELECT max(contribution) FROM contributions JOIN _decomposed USING (diagnosis, item_id)
        WHERE lower(suite) = 'nounpp' AND condition IN ('SP', 'PS') AND focus_position = 4
    """
    assert query(db, attractor)[0][0] < 0
    with open_run(db) as run:
        for section in decomposition.SECTIONS:
            images.render(section.draw, run.sql(f"{section.query} LIMIT 6"), "")


def test_a_sentence_can_be_given_as_it_is(result, lm, tmp_path, cli):
    assert cli("decompose", lm, "--text", TEXT, "--db", tmp_path / "run.duckdb")[0] == 0
    own = "SELECT contribution FROM contributions WHERE item_id = 0 AND kind = 'token'"
    found, expected = (query(db, f"{own} ORDER BY 1") for db in (tmp_path / "run.duckdb", result))
    assert_allclose(found, expected, atol=1e-5)


def test_mistakes_are_refused_before_a_run_is_made(lm, tiny, tmp_path, cli):
    (texts := tmp_path / "texts.txt").write_text(TEXT)
    (short := tmp_path / "short.txt").write_text("cats")
    for arguments, message in (
        ([tiny, texts], "no gates"),
        ([lm, short], "1 too short"),
        ([lm, texts, "--focus", "the cat"], "not occur before a prediction"),
        ([lm, "--text", "the bird runs", "--focus", "fish"], "does not know"),
        ([lm, texts, "--text", TEXT], "or else --text"),
        ([lm, "agreement", "--agreement", "--limit=1"], "not one known token"),
    ):
        status, _, error = cli("decompose", *arguments, "--db", tmp_path / "run.duckdb")
        assert status == 2, error
        assert message in error
    assert not (tmp_path / "run.duckdb").exists()
