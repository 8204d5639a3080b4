"""`intervene` on causal transformers, and on any feature, held to hooks in transformers."""

import numpy as np
import pytest

from servers import Triton
from support import WORDS, assert_same_rows, query, small_corpus
from unitgloss import gloss, validate
from unitgloss.common import UserError
from unitgloss.diagnostics import ablate, intervene, probe

LAYERS = ("ffn0", "residual0", "attention1")
NOUNS = WORDS[4:16]
KINDS = {noun: "xyz"[index % 3] for index, noun in enumerate(NOUNS)}
EDITED = [("Old river is", "x", "y", 5), ("Old village near and", "y", "z", 2.5)]


def write(path, *rows):
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


def agreement(path, nouns):
    rows = [
        (f"The {noun}{s} of", "a", "south", number, 1)
        for noun in nouns
        for s, number in (("", "S"), ("s", "P"))
    ]
    return write(path, ("prefix", "good", "bad", "number", "subject"), *rows)


def probed(causal, folder):
    """A run with a probe of a class and of a number, and items that have both."""
    rows = [
        (f"{first} {noun} was", f"_ {kind} _", f"_ {len(noun)} _")
        for first in ("The", "A", "Young")
        for noun, kind in KINDS.items()
    ]
    data, db = write(folder / "nouns.csv", ("text", "kind", "size"), *rows), folder / "run.duckdb"
    probe(causal.path, data, db, targets="kind,size", layers="ffn0", untrained=False)
    header = "prefix", "kind", "other", "size", "good", "bad", "subject"
    return db, write(folder / "items.csv", header, *((*x, "a", "south", 1) for x in EDITED))


def second_word(causal, words):
    """Its last token, counting the start token."""
    return len(causal.ids(" ".join(words[:2]))) - 1


def training_states(causal, result, layer):
    trained = "SELECT words FROM sequences WHERE diagnosis = ? AND split = 'train'"
    texts = [words for (words,) in query(result, trained, result.diagnosis)]
    states = [causal.states(causal.ids(" ".join(x)), layer)[second_word(causal, x)] for x in texts]
    return [words[1] for words in texts], np.array(states)


def assert_as_in_transformers(causal, result, edit, eta, axis):
    """`axis` gives an item's weights, bias, pattern and goal in a layer."""
    own = "diagnosis = ? AND edit = ? AND eta = ?"
    items = f"""
        SELECT item_id, words, margin
        FROM intervention_items JOIN sequences USING (diagnosis, item_id) WHERE {own}
    """
    rows = query(result, items, result.diagnosis, edit, eta)
    assert rows
    for item, words, margin in rows:
        ids, at, changes = causal.ids(" ".join(words)), second_word(causal, words), {}
        for layer in LAYERS:
            weights, bias, pattern, goal = axis(item, layer)
            reading = weights @ causal.states(ids, layer, **changes)[at] + bias
            step = eta * (goal - reading) * pattern / (weights @ pattern)

            def change(values, step=step, at=at):
                values[at] += values.new_tensor(step)

            changes[layer] = change
        prefix = " ".join(words[:-1])
        good, bad = (causal.surprisals(f"{prefix} {x}", **changes)[-1] for x in ("a", "south"))
        assert margin == pytest.approx(bad - good, abs=2e-3)
        last = (
            f"SELECT surprisal FROM intervention_words WHERE {own} AND item_id = ? AND word = 'a'"
        )
        found = query(result, last, result.diagnosis, edit, eta, item)
        assert found == [(pytest.approx(good, abs=2e-3),)]
    moved = f"SELECT max(abs(margin_change)) FROM intervention_items WHERE {own}"
    assert query(result, moved, result.diagnosis, edit, eta)[0][0] > 0.02


def stored(result):
    rows = result.table("intervention_features").to_pylist()
    return {(x["layer"], x["class"]): (np.array(x["weights"]), x["bias"]) for x in rows}


def test_an_edit_of_number_equals_one_made_in_transformers(causal, tmp_path):
    items, train = (
        agreement(tmp_path / "a.csv", NOUNS[:2]),
        agreement(tmp_path / "b.csv", NOUNS[2:]),
    )
    result = intervene(causal.path, items, tmp_path / "run", train=train, layers=LAYERS, eta=[0, 1])
    numbers = dict(query(result, "SELECT item_id, number FROM _verbs"))
    texts = query(result, "SELECT item_id, text, words FROM sequences WHERE split = 'train'")

    def mean(layer, number):
        """Over the subject and "of"."""
        return np.mean(
            [
                causal.states(causal.ids(text), layer)[second_word(causal, words) :][:2]
                for item, text, words in texts
                if numbers[item] == number
            ],
            axis=(0, 1),
        )

    means = {(x, number): mean(x, number) for x in LAYERS for number in ("singular", "plural")}

    def axis(item, layer):
        weights, bias = stored(result)[layer, "plural"]
        wrong = means[layer, "singular" if numbers[item] == "plural" else "plural"]
        return (
            weights,
            bias,
            means[layer, "plural"] - means[layer, "singular"],
            weights @ wrong + bias,
        )

    assert_as_in_transformers(causal, result, "wrong", 1, axis)
    changes = "SELECT count(change), max(abs(change)) FROM intervention_words WHERE"
    assert query(result, f"{changes} eta = 0") == [(4 * 4 * 3, 0)]
    assert query(result, f"{changes} position <= 1") == [(7 * 4, 0)]
    assert query(result, f"{changes} edit = 'random'")[0][1] > 0


def test_edits_of_a_class_and_of_a_number_equal_those_made_in_transformers(causal, tmp_path):
    db, items = probed(causal, tmp_path)
    options = {"probe": "probe:nouns", "layers": LAYERS, "eta": 0.5}
    kinds = intervene(causal.path, items, db, target="kind", wrong_column="other", **options)
    sizes = intervene(causal.path, items, db, target="size", name="sizes", **options)
    trained = {layer: training_states(causal, kinds, layer) for layer in LAYERS}

    def class_axis(item, layer):
        nouns, states = trained[layer]
        pair = EDITED[item][1:3]
        true, wrong = (states[[KINDS[x] == kind for x in nouns]].mean(axis=0) for kind in pair)
        (w1, b1), (w2, b2) = (stored(kinds)[layer, kind] for kind in pair)
        return w1 - w2, b1 - b2, true - wrong, (w1 - w2) @ wrong + b1 - b2

    def number_axis(item, layer):
        nouns, states = trained[layer]
        covariance = np.cov(states.T, list(map(len, nouns)))[-1, :-1]
        return *stored(sizes)[layer, None], covariance, EDITED[item][3]

    assert_as_in_transformers(causal, kinds, "wrong", 0.5, class_axis)
    assert_as_in_transformers(causal, sizes, "true", 0.5, number_axis)
    for row in sizes.table("intervention_logits").to_pylist():
        if row["edit"] == "true":
            halfway = (row["logit_before"] + EDITED[row["item_id"]][3]) / 2
            assert row["logit_after"] == pytest.approx(halfway, abs=1e-2)
    for row in sizes.table("intervention_values").to_pylist():
        assert float(row["true_value"]) != float(row["wrong_value"]) in set(map(len, NOUNS))


def test_mistakes_are_named_and_training_texts_are_not_edited(planted_gpt, tmp_path, cli):
    db, items = probed(planted_gpt, tmp_path)
    [(seen,)] = query(db, "SELECT text FROM sequences WHERE split = 'train' LIMIT 1")

    def pairs(*rows):
        return write(tmp_path / "more.csv", ("prefix", "good", "bad", "subject", "kind"), *rows)

    own = {"probe": "nouns", "target": "kind"}
    for rows, options, cause in [
        ([], {"probe": "verbs"}, "It has probe:nouns"),
        ([], {"probe": "nouns"}, "one of probe:nouns's: kind, size"),
        ([], {"target": "kind"}, "go with --probe"),
        ([], own | {"train": items}, "Leave out --train"),
        ([], own | {"wrong_column": "kind"}, "different columns"),
        ([("Old river", "a", "of", 1, "w")], own, 'line 2: "w" is not a class'),
        ([("Old river", "a film", "of", 1, "x")], own, "one word each"),
        ([("Old river", "a", "of", 2, "x")], own, '"subject" needs a word from 0 to 1'),
        ([(seen, "a", "of", 1, "x")], own, "trained on every one"),
    ]:
        with pytest.raises(UserError, match=cause):
            intervene(planted_gpt.path, pairs(*rows) if rows else items, db, **options)
    assert query(db, "SELECT diagnosis FROM diagnoses") == [("probe:nouns",)]

    data = pairs((seen, "a", "of", 1, "x"), ("Old river", "a", "of", 1, "x"))
    flags = "--probe=nouns", "--target=kind", "--db", db
    status, _, error = cli("intervene", planted_gpt.path, data, *flags)
    assert status == 0
    assert "the probe was trained on them: 1." in error
    edited = "SELECT DISTINCT layer FROM intervention_logits ORDER BY layer"
    assert query(db, edited) == [("residual0",), ("residual1",)]


@pytest.mark.parametrize(
    "causal",
    [("gpt2", "onnx", False), ("gemma", "torch", True)],
    indirect=True,
    ids=["onnx", "torch"],
)
def test_triton_gives_the_same_ablations_and_edits(causal, loopback_only, tmp_path):
    items = agreement(tmp_path / "items.csv", NOUNS)
    with Triton(causal.path.parent) as server:
        for db, backend in (("here", {}), ("there", {"triton": server.address})):
            ablate(causal.path, items, tmp_path / db, screen=2, controls=3, **backend)
            intervene(causal.path, items, tmp_path / db, **backend)
            gloss(causal.path, small_corpus(30), tmp_path / db, units="ffn1:2", terms=1, **backend)
            validate(tmp_path / db, checks="ablation", **backend)
    for sql in (
        "SELECT condition, ablated, margin FROM ablation_margins",
        "SELECT item_id, edit, margin FROM intervention_items",
        "SELECT rank, token, logit FROM promoted_tokens",
        "SELECT fires, tokens, loss_change, promoted_change FROM token_ablation",
    ):
        here, there = (query(tmp_path / db, f"{sql} ORDER BY ALL") for db in ("here", "there"))
        assert_same_rows(there, here)
