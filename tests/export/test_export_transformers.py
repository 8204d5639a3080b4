"""Hugging Face transformers, held to hooks."""

import json

import pytest
import torch
import transformers as hf
from torch.nn import functional as F

from foreign import assert_explained, assert_matches, hooked, silenced
from small_transformers import COMMON, byte_pairs
from support import small_corpus
from unitgloss.diagnostics import probe, states
from unitgloss.export import export_model

pytestmark = pytest.mark.slow


def activations(module, framed, block, neurons):
    def expected(ids):
        framed_ids = F.pad(F.pad(ids, (1, 0), value=0), (0, 1), value=2) if framed else ids
        calls, text = hooked(module, framed_ids), slice(1, -1) if framed else slice(None)
        layers = {
            f"{kind}{index}": calls[f"{block}.{index}{path}"][0][:, text].transpose(1, 2)
            for kind, path in (("ffn", neurons), ("residual", ""))
            for index in range(module.config.num_hidden_layers)
        }
        if isinstance(module, hf.GPT2LMHeadModel):
            return layers | {"next_word": calls[""][0][:, -1]}
        return layers | ({"logits": calls[""][0]} if calls[""][0].dim() == 2 else {})

    return expected


def test_a_classifier_from_its_folder(tmp_path, cli):
    torch.manual_seed(0)
    config = hf.DistilBertConfig(**COMMON, hidden_dim=12, id2label={0: "bad", 1: "good"})
    config.num_hidden_layers = 2
    module = hf.DistilBertForSequenceClassification(config)
    module.save_pretrained(tmp_path / "saved")
    byte_pairs(framed=True).save_pretrained(tmp_path / "saved")
    out = tmp_path / "model"
    assert cli("export", f"hf:{tmp_path / 'saved'}", "--out", out)[::2] == (0, "")

    expected = activations(module, True, "distilbert.transformer.layer", ".ffn.activation")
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


@pytest.mark.parametrize(
    ("kind", "framed", "block", "neurons", "max_length"),
    [
        ("BertModel", True, "encoder.layer", ".intermediate", 64),
        ("RobertaForMaskedLM", True, "roberta.encoder.layer", ".intermediate", 62),
        ("GPT2LMHeadModel", False, "transformer.h", ".mlp.act", 66),
    ],
    ids=["bert", "roberta", "gpt2"],
)
def test_encoders_and_causal_models(kind, framed, block, neurons, max_length, tmp_path):
    torch.manual_seed(0)
    architecture = getattr(hf, kind)
    module = architecture(architecture.config_class(**COMMON, intermediate_size=12, n_inner=12))
    out = export_model(module, tmp_path / "model", tokenizer=byte_pairs(framed), layers="residual*")
    expected = activations(module, framed, block, neurons)
    model = assert_matches(out, expected, (1, 10, max_length))
    assert (model.default_layers, model.max_length) == (("residual0",), max_length)
    assert_explained(out)


def test_neither_a_pickle_nor_a_repositorys_code_is_run(tmp_path, cli):
    hf.BertModel(hf.BertConfig(**COMMON)).save_pretrained(tmp_path, safe_serialization=False)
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
