"""Finding a transformer's layers by structure."""

import pytest
import transformers as hf

from architectures import ARCHITECTURES, GROUPED, MLP, SIZES, tiny_model
from unitgloss.common import UserError
from unitgloss.export.sources.pytorch.blocks import default_layers, find_layers
from unitgloss.export.sources.pytorch.hooks import Tap


def build(kind, **settings):
    kind = getattr(hf, kind)
    return kind(kind.config_class(**SIZES | {"num_hidden_layers": 2} | settings))


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_each_architectures_layers_are_found(name):
    architecture, expected = ARCHITECTURES[name], {}
    for index in range(2):
        block = architecture.block.format(index)
        expected[f"attention{index}"] = Tap(architecture.attention.format(index, block=block))
        expected[f"ffn{index}"] = Tap(architecture.down.format(index, block=block), "input")
        expected[f"residual{index}"] = Tap(block)
    assert find_layers(tiny_model(name)) == expected


def test_an_mlp_as_wide_as_the_attention_is_told_from_it():
    layers = find_layers(tiny_model("opt", ffn_dim=8))
    assert layers["ffn1"].path.endswith("1.fc2")
    assert layers["attention1"].path.endswith("1.self_attn.out_proj")


def test_a_shared_block_gives_layers_at_each_depth():
    layers = find_layers(build("AlbertModel", **MLP, embedding_size=4))
    path = "encoder.albert_layer_groups.0.albert_layers.0.ffn_output"
    assert (layers["ffn0"], layers["ffn1"]) == (Tap(path, "input", 0), Tap(path, "input", 1))


def test_missing_layers_are_named(capsys):
    layers = find_layers(build("MixtralModel", **GROUPED, num_local_experts=2))
    assert list(layers) == ["attention0", "residual0", "attention1", "residual1"]
    assert default_layers(list(layers)) == ("residual0", "residual1")
    notes = " ".join(capsys.readouterr().err.split())
    assert "mixture of experts" in notes and "ffn0, ffn1" in notes


def test_an_encoder_with_a_decoder_is_refused():
    with pytest.raises(UserError, match="not one stack of blocks"):
        find_layers(build("T5Model", d_ff=12, d_kv=4))


def test_a_model_that_pads_each_text_itself_is_refused():
    with pytest.raises(UserError, match="their positions are not the text's tokens"):
        find_layers(build("LongformerModel", **MLP, attention_window=4))
