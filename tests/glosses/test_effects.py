"""Promoted tokens and the ablation of glossed units, held to transformers and to PyTorch."""

import copy
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers.convert_slow_tokenizer import bytes_to_unicode

from architectures import ARCHITECTURES, NEURONS, tiny_model
from causal_models import Exported
from dictionaries import FILES, gemma_scope
from recurrent_models import WORDS, naive_components, random_lm
from support import query, small_corpus
from unitgloss import UserError, export_model, gloss, open_run, validate
from unitgloss.jobs.effects import stages
from unitgloss.serving.dictionaries.files import find_weights
from unitgloss.serving.dictionaries.formats import read_dictionary
from unitgloss.serving.direct_path import _highest

TEXTS = small_corpus(60)
# A block's down projection, what it then normalises, and the final normalisation.
PARTS = {
    "gpt2": lambda m: (m.transformer.h[0].mlp.c_proj.weight, {}, m.transformer.ln_f),
    "opt": lambda m: (m.model.decoder.layers[0].fc2.weight.T, {}, m.model.decoder.final_layer_norm),
    "gemma": lambda m: (
        m.model.layers[0].mlp.down_proj.weight.T,
        {
            "ffn0": m.model.layers[0].post_feedforward_layernorm,
            "attention1": m.model.layers[1].post_attention_layernorm,
        },
        m.model.norm,
    ),
}


@pytest.fixture(scope="module")
def glossed(causal, tmp_path_factory):
    db = tmp_path_factory.mktemp("effects") / "run.duckdb"
    return gloss(causal.path, TEXTS, db, layers="ffn0,attention1,residual0", terms=1, promoted=4)


def spelling(causal, token):
    text = causal.tokenizer.decode([token])
    if "\ufffd" not in text:
        return text
    byte_of = {letter: byte for byte, letter in bytes_to_unicode().items()}
    return f"<0x{byte_of[causal.tokenizer.convert_ids_to_tokens(int(token))]:02X}>"


def assert_tokens(db, layer, logits, spellings):
    logits = logits - logits.mean(axis=1, keepdims=True)
    own = "FROM promoted_tokens WHERE layer = ? AND unit = ? AND sign(logit) = ? ORDER BY rank"
    for unit, row in enumerate(logits):
        for sign in (1, -1):
            found = query(db, f"SELECT rank, token, logit {own}", layer, unit, sign)
            top = [token for token in np.argsort(-sign * row)[:4] if sign * row[token] > 0]
            assert found == [
                (rank, spellings(token), pytest.approx(row[token], abs=1e-3))
                for rank, token in enumerate(top, 1)
            ]


@torch.no_grad()
def test_promoted_tokens_are_output_weights_through_the_final_norm_and_read_out(causal, glossed):
    down, norms, final = PARTS[causal.name](causal.module)
    for layer, weights in (
        ("ffn0", down),
        ("attention1", torch.eye(8)),
        ("residual0", torch.eye(8)),
    ):
        written = norms.get(layer, torch.clone)(weights)
        logits = causal.module.lm_head(final(written) - final(torch.zeros(8)))
        assert_tokens(glossed, layer, logits.numpy(), partial(spelling, causal))


def expected_changes(row, ids, activations, intact, without):
    """The columns of `_token_ablations` from `tokens` on. Arrays have a row for each of `ids`."""
    firing = activations >= row["threshold"]
    places = np.flatnonzero(firing if row["fires"] else ~firing & (activations <= row["mean"]))
    found, inner = {"tokens": len(places)}, places[places < len(ids) - 1]
    for who, unit in (("", row["unit"]), ("random_", row["random_unit"])):
        change = without(unit) - intact
        losses = -change[inner, np.array(ids)[inner + 1]]
        found[f"{who}loss_change"] = losses.mean() if len(inner) else None
        for name in ("promoted", "suppressed"):
            found[f"{who}{name}_change"] = (
                change[places][:, row[name]].mean() if row[name] else None
            )
    return found


def trials(db):
    with open_run(db) as run:
        return run.sql("""
            SELECT trial.*, text, threshold, mean, promoted, suppressed
            FROM _token_ablations AS trial JOIN texts USING (text_id)
            JOIN _glosses USING (layer, unit)
            LEFT JOIN (
                SELECT layer, unit, list(token_id) FILTER (logit > 0) AS promoted,
                    list(token_id) FILTER (logit < 0) AS suppressed
                FROM _promoted_tokens GROUP BY ALL
            ) USING (layer, unit)
        """).to_pylist()


def test_an_ablation_equals_zeroing_the_unit_in_transformers(causal, glossed):
    validate(glossed, checks="ablation", units="ffn0:3,ffn0:7,residual0:1", texts=3)
    rows = trials(glossed)
    assert len({(row["layer"], row["unit"], row["text_id"]) for row in rows if row["fires"]}) > 3
    for row in rows:
        assert row["random_unit"] != row["unit"]
        ids = causal.ids(row["text"])[: causal.most_ids]

        def without(unit, ids=ids, layer=row["layer"]):
            return causal.run(ids, **{layer: lambda x: x[1:, unit].zero_()})[1:].numpy()

        along = causal.states(ids, row["layer"])[1:, row["unit"]]
        expected = expected_changes(row, ids[1:], along, causal.run(ids)[1:].numpy(), without)
        assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-3)


@torch.no_grad()
@pytest.mark.parametrize("place", ["residual0", "mlp_out1"])
def test_a_feature_is_its_direction_and_is_subtracted_where_it_fires(causal, place, tmp_path):
    weights = np.random.default_rng(0).normal(size=(5, 8)).astype(np.float32)
    if place == "residual0":
        np.save(file := tmp_path / "directions.npy", weights)
    else:
        file = gemma_scope(tmp_path / "params.npz", weights, threshold=0.2)
    options = {"dictionary": file, "layers": place, "terms": 1, "promoted": 4}
    if (causal.name, place) == ("opt", "mlp_out1"):  # no export notes how OPT's blocks are wired
        with pytest.raises(UserError, match="how its blocks are wired"):
            gloss(causal.path, TEXTS, tmp_path / "run.duckdb", **options)
        return
    db = gloss(causal.path, TEXTS, tmp_path / "run.duckdb", **options)
    *_, final = PARTS[causal.name](causal.module)
    logits = causal.module.lm_head(final(torch.tensor(weights)) - final(torch.zeros(8)))
    assert_tokens(db, "dictionary", logits.numpy(), partial(spelling, causal))

    rows = trials(validate(db, checks="ablation", texts=1))
    assert max(abs(row["loss_change"] or 0) for row in rows) > 0.01
    for row in rows:
        ids = causal.ids(row["text"])[: causal.most_ids]
        if place == "residual0":
            layer, values = place, causal.states(ids, place) @ weights.T
            written = weights / np.square(weights).sum(axis=1, keepdims=True)
        else:
            layer, values, written = "residual1", mlp_output(causal, ids) @ weights.T, weights
            values *= values > 0.2

        def without(unit, ids=ids, layer=layer, values=values, written=written):
            part = torch.tensor(np.outer(values[1:, unit], written[unit]))
            return causal.run(ids, **{layer: lambda x: x[1:].sub_(part)})[1:].numpy()

        along, intact = values[1:, row["unit"]], causal.run(ids)[1:].numpy()
        expected = expected_changes(row, ids[1:], along, intact, without)
        assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-3)


@torch.no_grad()
@pytest.mark.parametrize("causal", [("gpt2", "onnx", False)], indirect=True, ids=["gpt2"])
@pytest.mark.parametrize(
    ("name", "place", "layer"),
    [
        ("sae_lens/topk_layer_norm", "middle1", "attention1"),
        ("sparsify/transcoder", "mlp_in1", "residual1"),
    ],
)
def test_a_feature_is_subtracted_where_and_as_it_is_decoded(causal, name, place, layer, tmp_path):
    """The first is decoded at the scale of its input, and the second into another place."""
    dictionary = read_dictionary(find_weights(str(FILES / name)))
    options = {"dictionary": FILES / name, "layers": place, "terms": 1}
    db = gloss(causal.path, TEXTS, tmp_path / "run.duckdb", **options)
    rows = trials(validate(db, checks="ablation", texts=1, sample_units=4))
    assert max(abs(row["loss_change"] or 0) for row in rows) > 0.01
    for row in rows:
        ids = causal.ids(row["text"])[: causal.most_ids]
        x = torch.tensor(causal.states(ids, "residual0") + causal.states(ids, "attention1")).float()
        x, scale = (
            (x, x.std(1)) if place == "middle1" else (causal.module.transformer.h[1].ln_2(x), 1)
        )
        values = torch.tensor(dictionary.encoder.values(x.numpy(), np.arange(24)))

        def without(unit, ids=ids, amounts=values.T * scale):
            part = torch.outer(amounts[unit, 1:], torch.tensor(dictionary.decoder.weights[unit]))
            return causal.run(ids, **{layer: lambda y: y[1:].sub_(part)})[1:].numpy()

        along, intact = values[1:, row["unit"]].numpy(), causal.run(ids)[1:].numpy()
        expected = expected_changes(row, ids[1:], along, intact, without)
        assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-3)


def mlp_output(causal, ids):
    architecture = ARCHITECTURES[causal.name]
    block = architecture.block.format(1)
    down = causal.module.get_submodule(architecture.down.format(block=block))
    norm = getattr(causal.module.get_submodule(block), "post_feedforward_layernorm", torch.clone)
    return norm(down(torch.tensor(causal.states(ids, "ffn1")).float())).numpy()


def test_a_planted_neurons_token_is_promoted_and_falls_without_it(planted_gpt, tmp_path, cli):
    texts = [f"{text[:20]} of south" for text in TEXTS]
    unit, db = f"ffn1:{planted_gpt.unit}", tmp_path / "run.duckdb"
    gloss(planted_gpt.path, texts, db, units=f"{unit},ffn1:0,ffn0:0", terms=1, promoted=1)
    own = f"WHERE unit = {planted_gpt.unit} ORDER BY ALL DESC"
    assert query(db, f"SELECT token FROM promoted_tokens {own}") == [(" south",), (" a",)]
    status, summary, _ = cli("validate", db, "--checks=ablation")
    assert status == 0
    assert "is silent" in summary
    card = cli("show", db, "ffn1", planted_gpt.unit)[1]
    assert 'promotes, by the direct path only: " south"' in card
    assert "without this unit" in card
    effects = "fires, texts, loss_change, random_loss_change, promoted_change, suppressed_change"
    fires, silent = query(db, f"SELECT {effects} FROM token_ablation {own}")
    assert (fires[0], silent[:2]) == (True, (False, 10))
    assert fires[2] > 3 and abs(fires[3]) < 0.1 and fires[4] < -3 < 3 < fires[5]
    assert silent[2:] == pytest.approx([0] * 4, abs=0.1)

    units = "SELECT count(DISTINCT (layer, unit)) FROM token_ablation"
    assert query(db, units) == [(3,)]
    assert query(validate(db, checks="ablation", sample_units=2), units) == [(2,)]
    with pytest.raises(UserError, match="ffn1:1 is not a glossed unit"):
        validate(db, checks="ablation", units="ffn1:1")
    with pytest.raises(UserError, match="--units goes with the ablation"):
        validate(db, checks="twin", units=unit)
    gloss(planted_gpt.path, texts, db, units=f"{unit},ffn1:0,ffn0:0", terms=1, promoted=2)
    assert query(db, units) == [(0,)]  # they were measured on other tokens


def test_a_lone_direction_is_not_its_own_control(planted_gpt, tmp_path, cli):
    np.save(file := tmp_path / "direction.npy", np.eye(16)[1])
    texts, options = [f"{x[:20]} of south" for x in TEXTS], {"layers": "residual1", "top_k": 2}
    db = gloss(planted_gpt.path, texts, tmp_path / "run.duckdb", dictionary=file, **options)
    status, _, notes = cli("validate", db, "--checks=ablation", "--texts=5")
    assert status == 0 and "at most 2" in notes
    found = "SELECT loss_change > 1, random_loss_change, standard_error FROM token_ablation"
    assert query(db, f"{found} WHERE fires") == [(True, None, None)]


def test_an_ablation_first_finishes_the_promoted_tokens(planted_gpt, tmp_path, monkeypatch):
    db = tmp_path / "run.duckdb"
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(stages, "promote", lambda *_, **__: 1 / 0)
        gloss(planted_gpt.path, TEXTS, db, units="ffn1:0", terms=1, promoted=3)
    validate(db, checks="ablation", texts=1)
    assert query(db, "SELECT count(*) FROM promoted_tokens") == [(6,)]
    assert query(db, "SELECT DISTINCT promoted_change IS NULL FROM token_ablation") == [(False,)]


@pytest.mark.slow
@pytest.mark.parametrize("runtime", ["onnx", "torch"])
def test_a_model_that_normalises_its_stream_has_no_direct_path(runtime, tmp_path, capsys):
    module = tiny_model("opt", depth=1, do_layer_norm_before=False)
    model = Exported(tmp_path, "opt", runtime, module=module)
    db = gloss(model.path, TEXTS, tmp_path / "run.duckdb", terms=1)
    assert "no direct path was found from: ffn0." in capsys.readouterr().err
    validate(db, checks="ablation", texts=1)
    found = "SELECT count(DISTINCT unit), count(promoted_change) FROM token_ablation"
    assert query(db, found) == [(NEURONS, 0)]


@torch.no_grad()
def test_a_recurrent_models_top_layer_is_read_out_and_its_units_are_ablated(tmp_path):
    module, rng = random_lm(), np.random.default_rng(0)
    model = export_model(module, tmp_path / "model", tokenizer=WORDS, start="")
    texts = [" ".join(rng.choice(WORDS[2:], rng.integers(4, 9))) for _ in range(60)]
    db = gloss(model, texts, tmp_path / "run.duckdb", layers="lstm0.h,lstm1.h", terms=1, promoted=4)
    assert query(db, "SELECT DISTINCT layer FROM promoted_tokens") == [("lstm1.h",)]
    assert_tokens(db, "lstm1.h", module.decoder.weight.T.numpy(), WORDS.__getitem__)

    rows = trials(validate(db, checks="ablation", texts=2))
    assert len({(row["layer"], row["unit"]) for row in rows}) == 10
    for row in rows:
        ids, depth = [WORDS.index(word) for word in row["text"].split()], int(row["layer"][4])

        def without(unit, ids=ids, depth=depth):
            changed = copy.deepcopy(module)
            above = changed.decoder.weight if depth else changed.rnn.weight_ih_l1
            changed.rnn.all_weights[depth][1][:, unit] = above[:, unit] = 0
            return changed(torch.tensor([ids]))[0].log_softmax(1).numpy()

        along = naive_components(module, "lstm", ids)[row["layer"]][:, row["unit"]]
        expected = expected_changes(row, ids, along, without([]), without)
        assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-4)


@given(st.integers(1, 700), st.integers(1, 12), st.integers(0, 9))
def test_the_highest_columns_are_those_of_a_full_sort(size, k, seed):
    values = np.random.default_rng(seed).integers(-300, 300, (3, size)).astype(np.float32)
    assert (_highest(values, k) == np.argsort(-values, axis=1, kind="stable")[:, :k]).all()
