"""`intervene`, on an LSTM with a planted number unit, and against PyTorch."""

from functools import partial

import numpy as np
import pytest
import torch

from planted_lstm import IDS, NOUNS, NUMBER_UNIT, VERBS, WORDS, PlantedLstm
from support import query
from unitgloss.analysis import open_run
from unitgloss.common import UserError
from unitgloss.diagnostics import intervene, probe
from unitgloss.export import export_model
from unitgloss.report.figures.sections import interventions

CORRUPTED, SOUND = NOUNS[:2], NOUNS[2:12]
NETWORK = PlantedLstm()
with torch.no_grad():  # these plurals write a singular into the number unit
    NETWORK.encoder.weight[[IDS[f"{noun}s"] for noun in CORRUPTED], :2] = torch.tensor([1.0, 0])


def write_items(path, nouns, *more):
    """In Giulianelli's format: "The N near the N V near the N .", with each pair of numbers."""
    rows = [
        f"The {noun}{s} near the {SOUND[0]}{other} {verb} near the {SOUND[1]} .\t"
        f"DT NN IN DT NN {tag} IN DT NN .\t{number}\t1\t5\t0\t0\n"
        for noun in nouns
        for s, verb, tag, number in [
            ("", f"{VERBS[0]}s", "VBZ", "sing"),
            ("s", VERBS[0], "VBP", "plur"),
        ]
        for other in ("", "s")
    ]
    path.write_text("".join([*rows, *more]))
    return path


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return export_model(NETWORK, tmp_path_factory.mktemp("lm") / "lm", tokenizer=WORDS, start="")


@pytest.fixture(scope="module")
def result(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("interventions")
    unknown = f"The {SOUND[0]} zigzags .\tDT NN VBZ .\tsing\t1\t2\t0\t0\n"
    items = write_items(folder / "items.tsv", CORRUPTED, unknown)
    train = write_items(folder / "train.tsv", SOUND)
    return intervene(model, items, folder / "run.duckdb", train=train, eta=[0, 1])


def test_an_intervention_repairs_a_corrupted_state_and_the_controls_do_not(result):
    effects = "SELECT edit, items, accuracy, repaired, broken FROM interventions"
    found = query(result, f"{effects} WHERE subset IS NULL AND (eta = 1 OR edit = 'none')")
    assert found[:3] == [("none", 8, 0.5, 0, 0), ("true", 8, 1, 4, 0), ("wrong", 8, 0, 0, 4)]
    assert found[3][0] == "random" and found[3][2] < 0.8
    moved = "SELECT verb_change, other_change FROM interventions WHERE edit = 'true' AND eta = 1"
    verb, others = query(result, f"{moved} AND subset IS NULL")[0]
    assert others < verb / 4
    [(weights,)] = query(result, "SELECT weights FROM intervention_probes WHERE layer = 'lstm1.c'")
    assert np.argmin(weights) == NUMBER_UNIT


def test_probes_are_scored_apart_where_the_model_errs(model, tmp_path):
    train, test = write_items(tmp_path / "a.tsv", SOUND), write_items(tmp_path / "b.tsv", CORRUPTED)
    options = {"agreement": True, "layers": "lstm1.c", "steps": (0, 0), "untrained": False}
    found = probe(model, train, tmp_path / "run.duckdb", test=test, **options)
    scores = query(found, "SELECT subset, texts, score FROM probe_scores")
    assert scores == [(None, 8, 0.5), ("model right", 4, 1), ("model wrong", 4, 0)]


def test_no_edit_and_earlier_words_change_nothing(result):
    changes = "SELECT count(change), max(abs(change)) FROM intervention_words WHERE edit <> 'none'"
    assert query(result, f"{changes} AND eta = 0") == [(3 * 8 * 9, 0)]
    assert query(result, f"{changes} AND position <= 1") == [(2 * 3 * 8, 0)]
    assert query(
        result, "SELECT max(abs(margin_change)) FROM intervention_items WHERE eta = 0"
    ) == [(0,)]


def test_a_probes_logit_moves_by_eta_times_its_error_times_its_squared_length(result):
    logits = """
        SELECT eta, (number = 'plural') = (edit = 'true'), logit_before, logit_after, weights
        FROM intervention_logits JOIN intervention_probes USING (layer) JOIN _verbs USING (item_id)
        WHERE edit IN ('true', 'wrong')
    """
    found = query(result, logits)
    assert len(found) == 8 * 2 * 2 * 4
    for eta, label, before, after, weights in found:
        expected = eta * (label - 1 / (1 + np.exp(-before))) * np.dot(weights, weights)
        assert after - before == pytest.approx(expected, abs=1e-4)


@torch.no_grad()
def test_surprisals_are_those_of_an_edit_made_in_pytorch(result):
    stored = query(result, "SELECT layer, weights, bias FROM intervention_probes")
    weights = {layer: (torch.tensor(w), bias) for layer, w, bias in stored}
    items = "SELECT item_id, words, number FROM sequences JOIN _verbs USING (item_id)"
    for item, words, number in query(result, f"{items} WHERE split = 'test' AND len(words) = 10"):
        states, expected = [(torch.zeros(1, 8), torch.zeros(1, 8))] * 2, []
        for position, word in enumerate(words[:-1]):
            x = NETWORK.encoder.weight[[IDS[word]]]
            for depth, own in enumerate(NETWORK.rnn.all_weights):
                h, c = torch.lstm_cell(x, states[depth], *own)
                for name, state in (("h", h), ("c", c)) if position == 1 else ():
                    w, bias = weights[f"lstm{depth}.{name}"]
                    state += (int(number == "plural") - torch.sigmoid(state @ w + bias)) * w
                states[depth], x = (h, c), h
            nats = -NETWORK.decoder(x).log_softmax(1)[0, IDS[words[position + 1]]]
            expected.append(float(nats) / np.log(2))
        own = "item_id = ? AND edit = 'true' AND eta = 1 AND position > 0 ORDER BY position"
        found = query(result, f"SELECT surprisal FROM intervention_words WHERE {own}", item)
        assert [value for (value,) in found] == pytest.approx(expected, abs=1e-3)


def test_without_training_items_each_fold_has_its_own_probe(model, tmp_path, cli):
    items, db = write_items(tmp_path / "items.tsv", SOUND), tmp_path / "run.duckdb"
    status, out, _ = cli("intervene", model, items, "--layers=lstm1.c", "--step=2", "--db", db)
    assert status == 0
    assert "other words" in out
    assert query(db, "SELECT count(DISTINCT weights) FROM intervention_probes") == [(5,)]
    first = "SELECT min(position) FROM intervention_words WHERE change <> 0"
    assert query(db, first) == [(5,)]  # c, edited after word 3, reaches h after word 4
    with open_run(db) as run:
        assert all(run.sql(each.query) for each in interventions.SECTIONS)


@pytest.mark.parametrize("command", [partial(probe, agreement=True, untrained=False), intervene])
def test_one_prefix_with_several_verbs_falls_on_one_side(model, tmp_path, command):
    rows = [
        f"The {noun}{plural},{verb}{right},{verb}{wrong},{number},1\n"
        for noun in SOUND
        for verb in VERBS[:3]
        for plural, right, wrong, number in [("", "s", "", "S"), ("s", "", "s", "P")]
    ]
    (items := tmp_path / "items.csv").write_text(
        "".join(["prefix,good,bad,number,subject\n", *rows])
    )
    found = command(model, items, tmp_path / "run.duckdb", layers="lstm1.c")
    sides = """
        SELECT count(DISTINCT words[2]), count(DISTINCT (words[2], split = 'test', fold))
        FROM sequences JOIN _verbs USING (item_id)
    """
    assert query(found, sides) == [(20, 20)]


def test_a_feature_that_probe_learned_is_edited_in_a_recurrent_network(model, tmp_path):
    db = tmp_path / "run.duckdb"
    options = {"agreement": True, "layers": "lstm1.c", "steps": (0, 0), "untrained": False}
    probe(model, write_items(tmp_path / "a.tsv", SOUND), db, **options)
    items = write_items(tmp_path / "b.tsv", CORRUPTED)
    result = intervene(model, items, db, probe="a", eta=1, layers="lstm1.c")
    effects = query(result, "SELECT edit, accuracy FROM interventions WHERE subset IS NULL")
    assert effects[:3] == [("none", 0.5), ("true", 1), ("wrong", 0)]
    own = "SELECT class, weights FROM probe_weights WHERE step IS NULL ORDER BY class"
    again = "SELECT class, weights FROM intervention_features ORDER BY class"
    for (name, learned), (same, used) in zip(query(db, own), query(db, again), strict=True):
        assert (same, used) == (name, pytest.approx(learned, abs=1e-4))


def test_what_cannot_be_edited_is_refused(model, tiny, tmp_path):
    items, db = write_items(tmp_path / "items.tsv", SOUND), tmp_path / "run.duckdb"
    with pytest.raises(UserError, match="needs a recurrent language model"):
        intervene(tiny, items, db)
    with pytest.raises(UserError, match=r"lstm0\.f is not passed to the next step"):
        intervene(model, items, db, layers="lstm0.f")
    with pytest.raises(UserError, match="at most 3"):
        intervene(model, items, db, step=4)
    assert not db.exists()
    unknown = write_items(
        tmp_path / "x.tsv", [], "The king zigzags .\tDT NN VBZ .\tsing\t1\t2\t0\t0"
    )
    with pytest.raises(UserError, match="No item can be edited"):
        intervene(model, unknown, db, train=items, layers="lstm0.h")
