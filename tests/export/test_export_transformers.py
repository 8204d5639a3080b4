"""Hugging Face transformers, held to hooks."""

import json
from functools import partial

import pytest
import torch
import transformers as hf
from packaging.version import Version
from transformers.integrations import hub_kernels

from architectures import ARCHITECTURES, byte_pairs, hooked_layers, save_model, tiny_model
from foreign_models import assert_explained, assert_matches, silenced
from support import query, small_corpus
from unitgloss.common import UserError
from unitgloss.diagnostics import probe, states
from unitgloss.export import export_model
from unitgloss.export.sources.pytorch.start_token import start_tokens
from unitgloss.export.sources.pytorch.transformer import load_transformer
from unitgloss.export.sources.source import OnnxLimitError
from unitgloss.jobs import sweep
from unitgloss.serving.pytorch import pretrained
from unitgloss.text.tokenizers.loader import read_tokenizer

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


@pytest.mark.slow
def test_a_causal_classifier_with_no_padding_id_keeps_its_logits(tmp_path):
    module = tiny_model("gpt2", 1, "GPT2ForSequenceClassification", pad_token_id=None)
    out = export_model(module, tmp_path / "model", tokenizer=byte_pairs(framed=False))
    assert module.config.pad_token_id is None

    def expected(ids):  # it takes only one text at a time
        texts = [hooked_layers("gpt2", module, text[None]) for text in ids]
        return {name: torch.cat([text[name] for text in texts]) for name in texts[0]}

    assert assert_matches(out, expected, (1, 10)).task_outputs == ("logits",)


@pytest.mark.slow
def test_a_flattened_mlp_can_be_ablated(tmp_path):
    module = tiny_model("opt", 1, "OPTForSequenceClassification")
    out = export_model(module, tmp_path / "model", tokenizer=byte_pairs(framed=False))
    down, ids = module.model.decoder.layers[0].fc2, torch.randint(3, 300, (2, 9))
    down.register_forward_pre_hook(lambda _, read: read[0].index_fill(1, torch.tensor(1), 0))
    expected = module(ids).logits.detach().numpy()
    assert silenced(out, "ffn0", ids) == pytest.approx(expected, abs=1e-5)


@pytest.mark.slow
def test_a_mixture_of_experts_gives_its_shared_expert(tmp_path, capsys):
    module, texts = tiny_model("qwen_moe", depth=1), small_corpus(3)
    out = export_model(save_model("qwen_moe", module, tmp_path / "saved"), tmp_path / "model")
    assert "routed expert sees only some tokens" in capsys.readouterr().err
    db = sweep(out, texts, tmp_path / "run.duckdb", layers="ffn0,residual0")
    means = "SELECT list(activation ORDER BY layer, unit) FROM activations GROUP BY text_id"
    for text, (found,) in zip(texts, query(db, f"{means} ORDER BY text_id"), strict=True):
        ids = torch.tensor([byte_pairs(framed=False).encode(text)[:66]])
        layers = hooked_layers("qwen_moe", module, ids)
        expected = torch.cat([layers["ffn0"], layers["residual0"]], 1)[0].mean(1)
        assert found == pytest.approx(expected.tolist(), abs=1e-4)


@pytest.mark.parametrize(
    ("tokenizer", "ids", "start", "said"),
    [
        ("named", (290, 290), [0], "has id 0, and config.json says 290"),
        ("named", (50256, 50256), [0], "has id 0, and config.json says 50256"),
        ("named", (0, 2), [0], ""),
        ("file", (290, 2), [2], "bos token, 290, is ordinary text"),
        ("file", (None, 50256), [], "no start token"),
        ("words", (1, 2), [2], "bos token, 1, is ordinary text"),
        ("framed", (290, 2), [], ""),
    ],
)
def test_the_start_token_is_never_an_ordinary_word(tokenizer, ids, start, said, capsys):
    given = {
        "named": byte_pairs(framed=False),
        "file": byte_pairs(framed=False).backend_tokenizer,
        "words": ["<unk>", "owl", "<eos>"],
        "framed": byte_pairs(framed=True),
    }
    config = hf.GPT2Config(vocab_size=300)
    config.bos_token_id, config.eos_token_id = ids
    capsys.readouterr()
    assert start_tokens(config, read_tokenizer(given[tokenizer])) == start
    notes = capsys.readouterr().err
    assert said in notes and bool(said) == bool(notes)


def edited(name, folder, **entries):
    """The SOURCE of a saved model with these entries in its config.json."""
    source, path = save_model(name, tiny_model(name), folder), folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | entries))
    return source


@pytest.mark.parametrize(
    ("name", "entries", "message"),
    [
        ("llama", {"transformers_version": "99.0.0", "rope_v2": 3}, "rope_v2. Install .* 99.0.0"),
        ("llama", {"rope_parameters": {"rope_theta": 1e4, "warp": 2}}, "would ignore .*warp"),
        ("bert", {"position_embedding_type": "relative_key"}, "ignore .* position_embedding_type"),
        ("opt", {"enable_bias": False}, r"no place for the weight .*layers\.0\.fc1\.bias"),
        ("llama", {"num_hidden_layers": 3}, r"no weights for model\.layers\.2"),
        ("llama", {"transformers_weights": "adapter_model.bin"}, "not from its own safetensors"),
    ],
    ids=["newer", "rotary", "retired", "unused weight", "missing weight", "pickle"],
)
def test_a_model_is_not_loaded_as_another(name, entries, message, tmp_path):
    with pytest.raises(UserError, match=message):
        export_model(edited(name, tmp_path / "saved", **entries), tmp_path / "model")


def test_older_settings_are_obeyed_and_leftovers_are_harmless(tmp_path):
    older = {"transformers_version": "4.40.0", "rope_parameters": None, "rope_theta": 2e5}
    edited("llama", tmp_path, **older, is_llama_config=True, num_hidden_layers=1)
    model = pretrained.load_pretrained(pretrained.load_config(str(tmp_path)))
    assert model.model.rotary_emb.inv_freq.tolist() == pytest.approx([1, 2e5**-0.5])
    edited("llama", tmp_path, transformers_version="99.0.0")
    assert pretrained.load_config(str(tmp_path)).rope_parameters["rope_theta"] == 5e5


def test_transformers_4_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(pretrained, "INSTALLED", Version("4.57.6"))
    with pytest.raises(UserError, match="Version 5 is needed"):
        export_model(edited("llama", tmp_path / "saved"), tmp_path / "model")


def test_the_size_is_known_before_any_weight_is_read(tmp_path):
    hf.LlamaConfig(architectures=["LlamaForCausalLM"]).save_pretrained(tmp_path)
    assert pretrained.count_weights(pretrained.load_config(str(tmp_path))) == 6_738_415_616  # 7B
    with pytest.raises(OnnxLimitError, match=r"25\.1 GB"):
        load_transformer(str(tmp_path))


@pytest.mark.parametrize("name", ["gpt2", "bert", "llama"])
def test_a_folder_with_no_tokenizer_is_refused(name, tmp_path):
    tiny_model(name).save_pretrained(tmp_path / "saved")
    with pytest.raises(UserError, match="tokenizer"):
        export_model(f"hf:{tmp_path / 'saved'}", tmp_path / "model")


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


def test_a_configuration_cannot_name_kernels_to_download(tmp_path, monkeypatch):
    monkeypatch.delenv("USE_HUB_KERNELS", raising=False)
    edited("qwen_moe", tmp_path, attn_implementation="a/b", experts_implementation="sonicmoe")
    config = pretrained.load_config(str(tmp_path))
    assert (config._attn_implementation, config._experts_implementation) == (None, None)
    assert not hub_kernels._kernels_enabled()


def test_a_rotary_model_may_say_that_it_has_no_table_of_positions(tmp_path):
    edited("modernbert", tmp_path, position_embedding_type="sans_pos")
    assert pretrained.load_config(str(tmp_path)).model_type == "modernbert"
