"""Where in a transformer a dictionary reads, against hooks on the modules themselves."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from architectures import ARCHITECTURES, START, byte_pairs, hooked_layers, save_model, tiny_model
from dictionaries import FILES, changed_copy
from unitgloss.common import UserError
from unitgloss.export import export_model
from unitgloss.export.sources.pytorch.transformer import origin_of
from unitgloss.serving import trace
from unitgloss.serving.dictionaries.dictionary import Hook
from unitgloss.serving.dictionaries.hooks import vector_at
from unitgloss.serving.dictionaries.layer import feature_layer
from unitgloss.serving.model import load_model

TEXT = "The old painter walked near the river."
IDS = torch.tensor([[START, *byte_pairs(False).encode(TEXT)]])


def with_random_norms(module):
    for name, weight in module.named_parameters():
        if "norm" in name or "ln_" in name:
            torch.nn.init.normal_(weight)
    return module


def module_values(module, path):
    """The input and output of a submodule, each as [positions, width]."""
    found = []
    with (
        torch.no_grad(),
        module.get_submodule(path).register_forward_hook(
            lambda _, inputs, output: found.extend([inputs[0], output])
        ),
    ):
        module(IDS)
    return [(each[0] if isinstance(each, tuple) else each)[0].numpy() for each in found]


@pytest.fixture(scope="module")
def gpt2():
    return with_random_norms(tiny_model("gpt2"))


@pytest.fixture(scope="module")
def exported(gpt2, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpt2")
    source = save_model("gpt2", gpt2, folder / "saved")
    return export_model(source, folder / "gpt2", runtime="torch")


FAMILIES = [
    ("gpt2", {}, "ln_2"),
    ("gpt_neox", {}, "post_attention_layernorm"),
    ("gpt_neox", {"use_parallel_residual": False}, "post_attention_layernorm"),
    ("llama", {"rms_norm_eps": 0.1}, "post_attention_layernorm"),
    ("qwen", {}, "post_attention_layernorm"),
    ("qwen", {"model": "Qwen2ForCausalLM"}, "post_attention_layernorm"),
    ("qwen", {"model": "MistralForCausalLM"}, "post_attention_layernorm"),
    ("gemma", {}, "pre_feedforward_layernorm"),
    ("gemma", {"model": "Gemma3ForCausalLM"}, "pre_feedforward_layernorm"),
]


@pytest.mark.parametrize(("name", "settings", "norm"), FAMILIES)
def test_the_inside_of_a_block_follows_from_its_layers(name, settings, norm, exported):
    module = with_random_norms(tiny_model(name, **settings))
    model = replace(load_model(exported), origin=origin_of(module))
    layers = {
        key: x[0].T.numpy() for key, x in hooked_layers(name, module, IDS).items() if x.dim() > 2
    }
    block = ARCHITECTURES[name].block.format(1)
    mlp_in, mlp_out = module_values(module, f"{block}.mlp")
    expected = {
        Hook("blocks.1.hook_resid_pre"): module_values(module, block)[0],
        Hook(block, "input"): module_values(module, block)[0],
        Hook(block): module_values(module, block)[1],
        Hook("blocks.1.hook_mlp_in"): module_values(module, f"{block}.{norm}")[0],
        Hook(f"{block}.mlp", "input"): mlp_in,
    }
    if name == "gemma":
        for hook, path in (("mlp", "feedforward"), ("attn", "attention")):
            normalised = module_values(module, f"{block}.post_{path}_layernorm")[1]
            expected[Hook(f"blocks.1.hook_{hook}_out")] = normalised
        with pytest.raises(UserError, match="normalised form"):
            vector_at(model, Hook("layers.1.mlp"))
    else:
        expected |= {Hook(f"{block}.mlp"): mlp_out, Hook("blocks.1.hook_mlp_out"): mlp_out}
    if name == "gpt2":
        middle = torch.from_numpy(expected[Hook("blocks.1.hook_mlp_in")])
        expected[Hook("blocks.1.ln2.hook_normalized")] = torch.layer_norm(middle, [8])
    for hook, values in expected.items():
        np.testing.assert_allclose(
            vector_at(model, hook).of(layers), values, atol=1e-4, err_msg=hook
        )


@pytest.mark.parametrize(
    ("name", "layer", "path", "side"),
    [
        ("sae_lens/gated", "dictionary", "transformer.h.1", 1),
        ("sae_lens/before_version_6", "dictionary", "transformer.h.1", 0),
        ("sae_lens/jumprelu_transcoder", "dictionary", "transformer.h.1.mlp", 0),
        ("sparsify/skip/h.1.mlp", "dictionary", "transformer.h.1.mlp", 1),
        ("sparsify/transcoder/h.1.mlp", "dictionary", "transformer.h.1.mlp", 0),
        ("gemma_scope", "residual0", "transformer.h.0", 1),
    ],
)
def test_trace_follows_a_feature(name, layer, path, side, gpt2, exported):
    encoder = feature_layer(load_model(exported), FILES / name, "residual0").dictionary.encoder
    wanted = encoder.values(module_values(gpt2, path)[side][1:], np.arange(24))
    unit = int(wanted.std(axis=0).argmax())
    found = trace(exported, TEXT, layer=layer, unit=unit, dictionary=FILES / name)
    np.testing.assert_allclose(found["activation"], wanted[:, unit], atol=1e-4)
    assert "".join(found["text"].to_pylist()).replace(" ", "") == TEXT.replace(" ", "")


def test_a_centred_residual_stream_has_no_mean(exported, tmp_path):
    centring = {"model_from_pretrained_kwargs": {"center_writing_weights": True}}
    metadata = {"hook_name": "blocks.0.hook_resid_post"} | centring
    folder = changed_copy("sae_lens/topk", tmp_path, metadata=metadata)
    x = np.float32(np.arange(16).reshape(2, 8))
    found = feature_layer(load_model(exported), folder, None).reads.of({"residual0": x})
    np.testing.assert_allclose(found, [np.arange(8) - 3.5] * 2)


@pytest.mark.parametrize(
    ("hook", "layers", "message"),
    [
        ("blocks.0.hook_resid_pre", None, "first block's input"),
        ("blocks.0.hook_mlp_out", None, "first block's input"),
        ("blocks.1.attn.hook_z", None, "hook_z. unitgloss knows no such place"),
        ("blocks.7.hook_resid_post", None, 'no layer "residual7"'),
        ("blocks.1.mlp.hook_post", None, "vectors of 8 numbers, and ffn1 of gpt2 has 12"),
        (None, None, "names no layer"),
        (None, "residual0,residual1", "reads one layer"),
    ],
)
def test_a_place_that_cannot_be_read_is_named(hook, layers, message, exported, tmp_path):
    folder = changed_copy("sae_lens/topk", tmp_path, metadata={"hook_name": hook})
    with pytest.raises(UserError, match=message):
        feature_layer(load_model(exported), folder, layers)


def test_layers_overrules_the_file_with_a_warning(exported, capsys):
    model = load_model(exported)
    own, other = (feature_layer(model, FILES / "sae_lens/topk", x) for x in (None, "residual0"))
    assert "made for residual1, and reads residual0" in capsys.readouterr().err
    assert other.hash != own.hash == feature_layer(model, FILES / "sae_lens/topk", own.name).hash


def test_a_transcoder_is_another_once_its_folder_says_what_it_predicts(exported, tmp_path):
    model, folder = load_model(exported), changed_copy("sparsify/transcoder/h.1.mlp", tmp_path)
    known = feature_layer(model, folder, None)
    unknown = feature_layer(model, folder.rename(tmp_path / "mine"), "mlp_in1")
    assert (known.writes.name, unknown.writes) == ("mlp1", None)
    assert known.hash != unknown.hash


def test_an_unknown_wiring_is_not_guessed(exported):
    model = replace(load_model(exported), origin={})
    with pytest.raises(UserError, match="how its blocks are wired"):
        feature_layer(model, FILES / "sparsify/transcoder", None)
