"""Hugging Face transformers, held to hooks."""

import json
from functools import partial

import pytest
import torch

from architectures import ARCHITECTURES, hooked_layers, save_model, tiny_model
from foreign import assert_explained, assert_matches, silenced
from support import small_corpus
from unitgloss.diagnostics import probe, states
from unitgloss.export import export_model

pytestmark = pytest.mark.slow


def test_a_classifier_from_its_folder(tmp_path, cli):
    module = tiny_model("distilbert", id2label={0: "bad", 1: "good"})
    source, out = save_model("distilbert", module, tmp_path / "saved"), tmp_path / "model"
    assert cli("export", source, "--out", out)[0] == 0

    expected = partial(hooked_layers, "distilbert", module)
    model = assert_matches(out, expected, (1, 10, 64))
    assert (model.default_layers, model.classes) == (("ffn0", "ffn1"), ("bad", "good"))
    assert (model.max_length, model.origin["name"]) == (64, "saved")
    assert {(layer.stride, layer.offset) for layer in model.layers} == {(1, 0)}
    stored = states(out, None, tmp_path / "states.duckdb", text="the unhappiest", layers="ffn1")
    the, both = (model.tokenizer.encode([text], 64).ids for text in ("the", "the unhappiest"))
    pieces = expected(torch.tensor(both)[None])["ffn1"][0, :, len(the) :]
    word = stored.table("state_vectors").sort_by("position")["state"][1].as_py()
    assert word == pytest.approx(pieces.mean(1).tolist(), abs=1e-4)
    texts = small_corpus(60)
    read = (torch.tensor(model.tokenizer.encode([text], 64).ids)[None] for text in texts)
    planted = {"text": texts, "mean": [1e4 * expected(x)["ffn1"][0, 3].mean().item() for x in read]}
    found = probe(out, planted, stored, targets="mean", layers="ffn1", penalty=0)
    [scores] = found.table("probe_scores").to_pylist()
    assert scores["r2"] > 0.999 > scores["untrained"]
    assert found.table("probe_units")["unit"][0].as_py() == 3
    assert_explained(out)

    ids, neurons = torch.randint(300, (2, 9)), module.distilbert.transformer.layer[0].ffn.activation
    neurons.register_forward_hook(lambda *call: call[2].index_fill(2, torch.tensor(1), 0))
    assert silenced(out, "ffn0", ids) == pytest.approx(expected(ids)["logits"].numpy(), abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [name for name in ARCHITECTURES if name not in ("distilbert", "qwen_moe")]
)
def test_each_architecture_matches_hooks(name, tmp_path):
    module = tiny_model(name, depth=1)
    source = save_model(name, module, tmp_path / "saved")
    out = export_model(source, tmp_path / "model", layers="ffn*,residual*")

    def expected(ids):
        found = hooked_layers(name, module, ids)
        if name == "gemma":  # its logits are capped, so the read-out is not linear
            del found["next_word"]
        return found

    longest = {"roberta": 62}.get(name, 66 if ARCHITECTURES[name].causal else 64)
    model = assert_matches(out, expected, (1, 10, longest))
    assert (model.default_layers, model.max_length) == (("ffn0", "residual0"), longest)
    if name in ("bert", "gpt2"):
        assert_explained(out)


def test_neither_a_pickle_nor_a_repositorys_code_is_run(tmp_path, cli):
    module = tiny_model("bert")
    module.config.save_pretrained(tmp_path)
    torch.save(module.state_dict(), tmp_path / "pytorch_model.bin")
    status, _, error = cli("export", f"hf:{tmp_path}", "--out", tmp_path / "model")
    assert status == 2
    assert "model.safetensors" in error

    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    status, _, error = cli("export", f"hf:{tmp_path}", "--out", tmp_path / "model")
    assert status == 2
    assert "custom code" in error
    assert not (tmp_path / "ran").exists()
