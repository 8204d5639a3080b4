"""Exported models, held to PyTorch."""

import dataclasses
import json

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto
from onnx.helper import make_node
from torch import nn
from torch.nn import functional as F

from support import ALPHABET, ROOT, cnn_file, save_graph, tiny_weights
from unitgloss.common import UserError
from unitgloss.export import export_model, load_module
from unitgloss.export.sources import loader
from unitgloss.models.checkpoint import Checkpoint, build_module
from unitgloss.serving.model import load_model
from unitgloss.serving.session import Session
from unitgloss.text.tokenizers import CharacterTokenizer

SIZE = len(ALPHABET) + 2


def with_random_statistics(module):
    for norm in module.modules():
        if isinstance(norm, nn.BatchNorm1d):
            norm.running_mean.normal_(0, 0.1)
            norm.running_var.uniform_(0.5, 1)
            nn.init.normal_(norm.bias, 0.1, 0.1)
    return module.eval()


def stored_outputs(directory, tokens):
    return Session((directory / "1" / "model.onnx").read_bytes())({"tokens": tokens.numpy()})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "convolutions"),
    [
        ({"depth": 9}, 9),
        ({"depth": 17, "head": "paper", "shortcuts": True}, 20),
        ({"depth": 29}, 29),
    ],
)
def test_a_checkpoint_matches_pytorch_and_loads_back(arguments, convolutions, tmp_path):
    torch.manual_seed(0)
    origin = {"architecture": "vdcnn", "arguments": {"vocabulary": SIZE, "classes": 3, **arguments}}
    module = with_random_statistics(build_module(origin))
    Checkpoint(module, CharacterTokenizer(ALPHABET), 300, list("xyz"), origin).save(tmp_path / "ck")
    out = export_model(tmp_path / "ck", tmp_path / "model")

    model = load_model(out)
    assert len(model.layers) == convolutions + 4
    blocks = [(layer.name, layer.units, layer.stride) for layer in model.select_layers(None)]
    assert blocks == [(f"block{i}", 64 << i, 1 << i) for i in range(4)]
    graph = model.stored_graph()
    onnx.checker.check_model(graph)
    assert (graph.ir_version, graph.opset_import[0].version) == (10, 18)
    assert sum(node.op_type == "BatchNormalization" for node in graph.graph.node) == convolutions
    assert str(ROOT).encode() not in model.graph_bytes

    expected = {}
    for name, layer in (module.convolutions() | module.blocks()).items():
        layer.register_forward_hook(
            lambda *call, name=name: expected.update({name: call[2].mean(2)})
        )
    reloaded = load_module(out)
    for length in (1, 7, 131):
        tokens = torch.randint(SIZE, (2, length))
        with torch.no_grad():
            expected["logits"] = module(tokens)
            assert torch.equal(reloaded(tokens), expected["logits"])
        found = stored_outputs(out, tokens)
        assert found.keys() == expected.keys()
        for name in found:
            np.testing.assert_allclose(found[name], expected[name], atol=1e-4)


class Zoo(nn.Module):
    """Convolutions that end in many ways. `layers` holds what each should give, channels first."""

    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(SIZE, 8)
        self.convolutions = nn.ModuleList(nn.Conv1d(8, 8, 3, padding=1) for _ in range(5))
        self.gated = nn.Conv1d(8, 16, 3, padding=1)
        self.causal = nn.Conv1d(8, 8, 3, padding=4, dilation=2)
        self.kim = nn.Conv2d(1, 5, (4, 8))
        self.before, self.after = nn.BatchNorm1d(8), nn.BatchNorm1d(8)
        self.layer_norm = nn.LayerNorm(8)
        self.dense = nn.Linear(13, 2)

    def layers(self, tokens):
        embedded = self.embedding(tokens)
        c = self.convolutions
        yield (x := F.relu(self.before(c[0](embedded.transpose(1, 2)))))
        yield (x := self.after(F.leaky_relu(c[1](x))))
        yield (x := F.silu(c[2](x)))
        yield (x := F.gelu(self.layer_norm(c[3](x).transpose(1, 2))).transpose(1, 2))
        yield (x := F.glu(self.gated(x), dim=1))
        yield (branch := self.causal(x)[:, :, :-4])
        yield torch.tanh(c[4](F.avg_pool1d(x + branch, 2)))
        yield F.relu(self.kim(embedded.unsqueeze(1)).squeeze(3))

    def forward(self, tokens):
        *_, deep, wide = self.layers(tokens)
        return self.dense(torch.cat([deep.amax(2), wide.amax(2)], 1))


@pytest.mark.slow
@pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::FutureWarning", "ignore::UserWarning"
)
@pytest.mark.parametrize(
    "exporter_options",
    [
        {"dynamo": False, "opset_version": 13, "do_constant_folding": False},
        {
            "dynamo": False,
            "opset_version": 17,
            "input_names": ["tokens"],
            "output_names": ["conv0"],
        },
        {"dynamic_shapes": ({0: "batch", 1: "length"},), "external_data": True},
    ],
    ids=["old", "our names", "new"],
)
def test_each_convolution_is_taken_after_its_own_norm_and_activation(exporter_options, tmp_path):
    torch.manual_seed(0)
    module = with_random_statistics(Zoo())
    torch.onnx.export(
        module, (torch.randint(SIZE, (2, 40)),), tmp_path / "z.onnx", **exporter_options
    )
    out = export_model(tmp_path / "z.onnx", tmp_path / "model", alphabet=ALPHABET, max_length=200)

    model = load_model(out)
    assert (model.min_length, len(model.task_outputs)) == (4, 1)
    assert [layer.stride for layer in model.layers] == [1, 1, 1, 1, 1, 1, 2, 1]
    tokens = torch.randint(SIZE, (4, 57))
    found = stored_outputs(out, tokens)
    with torch.no_grad():
        for index, layer in enumerate(module.layers(tokens)):
            np.testing.assert_allclose(found[f"conv{index}"], layer.mean(2), atol=1e-5)


class OneLayer(nn.Module):
    def __init__(self, finish):
        super().__init__()
        self.embedding, self.convolution = nn.Embedding(SIZE, 8), nn.Conv1d(8, 6, 3, padding=1)
        self.finish = finish

    def convolve(self, tokens):
        return self.convolution(self.embedding(tokens).transpose(1, 2))

    def forward(self, tokens):
        return self.finish(self.convolve(tokens), (tokens != 0).unsqueeze(1))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "finish",
    [
        lambda x, mask: F.relu(x * mask),
        lambda x, mask: F.relu(x.masked_fill(~mask, 0)),
        lambda x, _: F.relu(F.max_pool1d(x, 2)),
        lambda x, _: F.relu(x.amax(2)),
        lambda x, _: F.relu(x)[:, :, ::2],
        lambda x, _: F.relu(x).mean(1),
        lambda x, _: F.relu(x).flatten(1) * 2,
    ],
    ids=["mask", "fill", "pool first", "maximum first", "every other", "channel mean", "flat"],
)
def test_a_layer_ends_at_its_relu_whatever_is_around_it(finish, tmp_path):
    module, tokens = OneLayer(finish), torch.randint(1, SIZE, (2, 21))
    axes = {"input_names": ["ids"], "dynamic_axes": {"ids": {0: "b", 1: "n"}}}
    torch.onnx.export(module, (tokens,), tmp_path / "a.onnx", dynamo=False, **axes)
    found = stored_outputs(
        export_model(tmp_path / "a.onnx", tmp_path / "m", alphabet=ALPHABET), tokens
    )
    with torch.no_grad():
        np.testing.assert_allclose(
            found["conv0"], module.convolve(tokens).relu().mean(2), atol=1e-5
        )


def front(*nodes):
    """Embedding and one convolution into `c`, and then `nodes`."""
    embedding, (weight, bias, _), _ = tiny_weights()
    weights = {"e": np.float32(embedding), "w": np.float32(weight), "b": np.float32(bias)}
    first = [
        make_node("Gather", ["e", "ids"], ["embedded"]),
        make_node("Transpose", ["embedded"], ["x"], perm=[0, 2, 1]),
        make_node("Conv", ["x", "w", "b"], ["c"], pads=[1, 1]),
    ]
    return [*first, *nodes], weights


def test_int32_ids_and_a_head_of_fixed_size(tmp_path, capsys):
    nodes, weights = front(
        make_node("Reshape", ["c", "flat"], ["row"]), make_node("MatMul", ["row", "dense"], ["out"])
    )
    weights |= {"flat": np.array([1, 6 * 50]), "dense": np.ones((6 * 50, 2), np.float32)}
    file = save_graph(tmp_path / "a.onnx", nodes, weights, ids=TensorProto.INT32, shape=(1, 50))
    model = load_model(export_model(file, tmp_path / "model", alphabet=ALPHABET))
    assert (model.max_length, model.task_outputs) == (50, ())
    assert '"out" is left out' in capsys.readouterr().err


def test_a_model_that_mixes_the_texts_of_a_batch_fails_the_check(tmp_path):
    nodes, weights = front(
        make_node("ReduceMean", ["c", "batch_axis"], ["mean"]),
        make_node("Sub", ["c", "mean"], ["out"]),
    )
    file = save_graph(tmp_path / "a.onnx", nodes, weights | {"batch_axis": np.array([0])})
    with pytest.raises(UserError, match="conv0 differs for 2 texts of 1 tokens"):
        export_model(file, tmp_path / "model", alphabet=ALPHABET)
    assert list(tmp_path.iterdir()) == [file]


def test_a_graph_that_is_wrong_at_only_some_lengths_fails_the_check(tmp_path, monkeypatch):
    load = loader.onnx_source

    def differing_when_long(*arguments):
        source = load(*arguments)

        def reference(inputs, names):
            scale = 1.001 if inputs["tokens"].shape[1] > 100 else 1
            return {name: scale * x for name, x in source.reference(inputs, names).items()}

        return dataclasses.replace(source, reference=reference)

    monkeypatch.setattr(loader, "onnx_source", differing_when_long)
    with pytest.raises(UserError, match="does not match its source"):
        export_model(
            cnn_file(tmp_path / "a.onnx", *tiny_weights()), tmp_path / "m", alphabet=ALPHABET
        )


def test_mistakes_are_named_and_write_nothing(tmp_path, cli):
    good = cnn_file(tmp_path / "good.onnx", *tiny_weights())
    nodes, weights = front()
    no_convolution = save_graph(tmp_path / "none.onnx", nodes[:2], weights, "x")
    floats = save_graph(tmp_path / "floats.onnx", nodes, weights, "c", ids=TensorProto.FLOAT)
    (tmp_path / "text.onnx").write_text("not a model at all")
    for arguments, message in [
        ([good], "--alphabet, --bytes or --tokenizer"),
        ([good, "--alphabet", ALPHABET + "!?"], "every id of the tokenizer"),
        ([good, "--alphabet", "ABC", "--lowercase"], 'lacks "a"'),
        ([good, "--alphabet", ALPHABET, "--layers", "cnov*"], 'No layer fits "cnov*"'),
        ([good, "--alphabet", ALPHABET, "--weights", good], "--weights goes with"),
        (["nowhere.model:build", "--alphabet", "a"], "No module named 'nowhere'"),
        ([good, "--tokenizer", good], "not a text file"),
        ([no_convolution, "--alphabet", "a"], "no convolution"),
        ([floats, "--alphabet", "a"], "integer token ids"),
        ([tmp_path / "text.onnx", "--alphabet", "a"], "not a whole ONNX model"),
        ([tmp_path], "no checkpoint.json"),
    ]:
        status, _, error = cli("export", *arguments, "--out", tmp_path / "model")
        assert status == 2, error
        assert message in error
        assert not (tmp_path / "model").exists()


def test_only_a_model_directory_is_replaced_and_its_card_is_kept(tmp_path):
    file = cnn_file(tmp_path / "a.onnx", *tiny_weights())
    with pytest.raises(UserError, match="not a model directory"):
        export_model(file, tmp_path, alphabet=ALPHABET, overwrite=True)
    out = export_model(file, tmp_path / "model", alphabet=ALPHABET)
    before = load_model(out).hash
    (out / "README.md").write_text("my card")
    with pytest.raises(UserError, match="--overwrite"):
        export_model(file, out, alphabet=ALPHABET)
    export_model(file, out, alphabet=ALPHABET, lowercase=True, overwrite=True)
    assert load_model(out).hash != before
    assert (out / "README.md").read_text() == "my card"


def test_a_model_of_a_newer_format_is_refused(tiny, tmp_path):
    load_model(tiny).save(tmp_path)
    manifest = tmp_path / "unitgloss.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 3}))
    with pytest.raises(UserError, match="format version 3"):
        load_model(tmp_path)
