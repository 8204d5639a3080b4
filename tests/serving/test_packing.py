"""Packed texts get what they would alone, in PyTorch, and in a few shapes."""

import math
import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

from support import ALPHABET, assert_same_tables, small_corpus, tiny_model, tiny_weights
from unitgloss.export import export_model
from unitgloss.jobs import explain, sweep
from unitgloss.models.bytenet.network import Encoder
from unitgloss.serving import memory, packing
from unitgloss.serving.embedded import EmbeddedBackend
from unitgloss.serving.graphs import packed
from unitgloss.serving.graphs.packed import Packed
from unitgloss.serving.graphs.parity import HALF_TOLERANCE, TOLERANCE, error_of
from unitgloss.serving.graphs.tuner import to_half, tune
from unitgloss.serving.inference import Inference
from unitgloss.serving.memory import OutOfMemory
from unitgloss.serving.model import load_model
from unitgloss.serving.packing import Spacing, packed_batches
from unitgloss.serving.session import Session
from unitgloss.text.tokenizers import Tokens

SIZE = len(ALPHABET) + 2
TEXTS = ["a river", "an old village near oslo", "singing in the rain 1984", "north, south and west"]


class Recording(EmbeddedBackend):
    def __init__(self, model, cores=1, *_):
        super().__init__(model, cores)
        self.packs, self.plain = [], []

    def run(self, graph, inputs):
        outputs = super().run(graph, inputs)
        (self.packs if isinstance(graph, Packed) else self.plain).append(inputs)
        return outputs


class LikeGpu(Recording):
    """Asks for the batches that a large GPU would, and runs them on the CPU."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.batch_tokens = memory.MOST_GPU_TOKENS

    def packing_gain(self, graph):
        return math.inf


class Chain(nn.Module):
    """Each step is a convolution and what comes before it. A tanh or a ReLU follows."""

    def __init__(self, *steps):
        super().__init__()
        self.embedding = nn.Embedding(SIZE, 4)
        self.before = [step for step, _ in steps]
        self.convolutions = nn.ModuleList(nn.Conv1d(4, 4, **options) for _, options in steps)

    def forward(self, tokens):
        x = self.embedding(tokens).transpose(1, 2)
        for index, convolution in enumerate(self.convolutions):
            x = (torch.tanh, F.relu)[index == 1](convolution(self.before[index](x)))
        return x

    def last(self, tokens):
        return [self(tokens)]


def exported(module, folder):
    options = {"input_names": ["ids"], "dynamic_axes": {"ids": {0: "b", 1: "n"}}, "dynamo": False}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module.eval(), (torch.ones(2, 200).long(),), folder / "a.onnx", **options)
    return load_model(export_model(folder / "a.onnx", folder / "model", alphabet=ALPHABET))


def random_texts(rng, model, count=40):
    lengths = Packed(model.default_layers).spacing(model).min_length + rng.integers(0, 60, count)
    return ["".join(rng.choice(list(ALPHABET), length)) for length in lengths]


def by_pytorch(layers, texts):
    """`layers` gives tensors [1, units, positions] for one text's tokens."""
    ids = [torch.tensor([[ALPHABET.index(c) + 2 for c in text]]) for text in texts]
    with torch.no_grad():
        return np.array([torch.cat([x[0].mean(1) for x in layers(each)]).numpy() for each in ids])


LOCAL_STEPS = [
    lambda x: x,
    lambda x: F.max_pool1d(x, 3, 2, 1),
    lambda x: F.max_pool1d(x, 2),
    lambda x: F.max_pool1d(x, 5, 1, 2),
    lambda x: F.avg_pool1d(x, 3, 3, 1),
    lambda x: F.pad(x, (3, 0)),
    lambda x: F.pad(x, (2, 4))[:, :, 1:-2],
    lambda x: F.glu(torch.cat([x, -x], 1), 1),
    lambda x: F.layer_norm(x.transpose(1, 2), (4,)).transpose(1, 2),
]


@pytest.mark.parametrize("seed", range(9))
def test_any_pooling_strides_and_dilation_match_pytorch(seed, tmp_path):
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)

    def convolution():
        choices = {"kernel_size": (1, 2, 3, 5), "stride": (1, 1, 2, 3), "dilation": (1, 2, 3)}
        choices |= {"padding": (0, 1, 2, 6), "groups": (1, 2)}
        return {name: int(rng.choice(values)) for name, values in choices.items()}

    module = Chain(*((LOCAL_STEPS[(seed + 4 * i) % 9], convolution()) for i in range(3)))
    model = exported(module, tmp_path)
    texts, backend = random_texts(rng, model), LikeGpu(model)
    found = Inference(model, backend).activations(texts, model.layers)
    alone = Inference(model, Recording(model)).activations(texts, model.layers)
    np.testing.assert_allclose(found, alone, atol=1e-5)
    np.testing.assert_allclose(found[:, -4:], by_pytorch(module.last, texts), atol=1e-5)
    assert backend.packs
    assert backend.plain == []

    # The same knowledge of windows lets a narrow graph skip a repetitive text's cycles.
    texts = [(text[: 1 + i] * 400)[: model.min_length + 250] for i, text in enumerate(texts[:7])]
    wanted = np.arange(7), np.full(7, 2), np.full(7, 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("unitgloss.serving.inference.NARROW_SHARE", 1)
        found = Inference(model, backend := Recording(model)).wanted_activations(
            texts, model.layers, wanted
        )
    np.testing.assert_allclose(found, by_pytorch(module.last, texts)[:, 1], atol=1e-5)
    # Not where a layer has its channels last, or a pool takes a text shorter than its window.
    assert all("cycle" in inputs for inputs in backend.plain) == (seed not in (0, 3, 4))


@pytest.mark.parametrize(
    "step",
    [
        lambda x: x - x.mean(2, keepdim=True),
        lambda x: x.softmax(2),
        lambda x: x.flip(2),
        lambda x: F.pad(x, (1, 1), mode="replicate"),
        lambda x: F.pad(x, (1, 1), value=1.0),
        lambda x: F.max_pool1d(x, 2, ceil_mode=True),
        lambda x: F.avg_pool1d(x, 3, 1, 1, count_include_pad=False),
    ],
)
def test_a_model_that_packing_would_change_is_not_packed(step, tmp_path):
    same = {"kernel_size": 3, "padding": 1}
    module = Chain((lambda x: x, same), (step, same))
    model = exported(module, tmp_path)
    assert Packed(("conv0", "conv1")).spacing(model) is None
    found = Inference(model, LikeGpu(model)).activations(TEXTS, model.layers)
    np.testing.assert_allclose(found[:, -4:], by_pytorch(module.last, TEXTS), atol=1e-5)


@pytest.mark.slow
def test_a_bytenet_matches_pytorch(tmp_path):
    torch.manual_seed(0)
    module, outputs = Encoder(SIZE, 8, 3).eval(), []
    model = load_model(export_model(module, tmp_path / "a", alphabet=ALPHABET, layers="blocks.?"))
    layers = model.select_layers("blocks.0,blocks.1,blocks.2")
    for block in module.blocks:
        block.register_forward_hook(lambda *call: outputs.append(call[2].transpose(1, 2)))
    texts, backend = random_texts(np.random.default_rng(0), model), LikeGpu(model)
    expected = by_pytorch(lambda ids: (module(ids), outputs[-3:])[1], texts)
    found = Inference(model, backend).activations(texts, layers)
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert backend.plain == []


def test_a_packed_graph_that_fails_its_check_is_dropped_with_a_note(tiny, monkeypatch, capsys):
    model = load_model(tiny)
    expected = Inference(model, Recording(model)).activations(TEXTS, model.layers)
    monkeypatch.setattr(packed, "_padding", lambda *_: 0)  # so no gaps, and no masks
    inference = Inference(model, LikeGpu(model))
    for _ in range(2):
        np.testing.assert_array_equal(inference.activations(TEXTS, model.layers), expected)
    assert capsys.readouterr().err.count("so it is not used") == 1


@pytest.mark.parametrize("value", [np.nan, 3e38])
def test_a_text_that_overflows_spoils_no_other(value, tmp_path):
    embedding, *convolutions = tiny_weights()
    model = load_model(tiny_model(tmp_path / "model", weights=(embedding, *convolutions)))
    graph = model.stored_graph()
    [table] = (each for each in graph.graph.initializer if each.dims == [SIZE, 8])
    embedding[ALPHABET.index("9") + 2] = value
    table.raw_data = np.float32(embedding).tobytes()
    model = replace(model, graph_bytes=graph.SerializeToString())
    alone, together = (
        Inference(model, backend(model)).activations(TEXTS, model.layers)
        for backend in (Recording, LikeGpu)
    )
    np.testing.assert_allclose(together[[0, 1, 3]], alone[[0, 1, 3]], atol=1e-6)


def test_packs_are_halved_when_memory_runs_out_and_long_texts_go_alone(tiny, monkeypatch):
    class Cramped(LikeGpu):
        def run(self, graph, inputs):
            if len(inputs["tokens"]) > 1:
                raise OutOfMemory("No room.")
            return super().run(graph, inputs)

    monkeypatch.setattr(packing, "WIDTH", 64)
    monkeypatch.setattr(memory, "MOST_GPU_TOKENS", 512)
    model = load_model(tiny)
    texts, backend = [*random_texts(np.random.default_rng(0), model), "x" * 70], Cramped(model)
    expected = Inference(model, Recording(model)).activations(texts, model.layers)
    found = Inference(model, backend).activations(texts, model.layers)
    np.testing.assert_allclose(found, expected, atol=1e-6)
    assert [inputs["tokens"].shape for inputs in backend.plain] == [(1, 70)]


@settings(max_examples=40)
@given(st.lists(st.integers(0, 900), min_size=1, max_size=300), st.integers(10, 18), st.booleans())
def test_a_plan_holds_each_text_once_and_apart(lengths, power, fixed):
    lengths, budget = np.array(lengths), 2**power
    tokens = Tokens(np.arange(1, len(lengths) + 1).repeat(lengths), lengths, lengths)
    packs = list(packed_batches(tokens, Spacing(4, frozenset({(1, 0, 3)})), budget, 2, 0, fixed))
    seen = []
    for texts, inputs in packs:
        assert inputs["tokens"].size <= budget
        for row, slot in zip(*np.nonzero(texts >= 0), strict=True):
            text, start = texts[row, slot], inputs["starts"][row, slot]
            size = inputs["sizes"][row, slot]
            held = inputs["tokens"][row, start : start + size + 3].tolist()
            assert held == [text + 1] * lengths[text] + [0] * (size + 3 - lengths[text])
            assert (start % 4, size) == (0, max(lengths[text], 2))
            seen.append(text)
    assert sorted(seen) == list(range(len(lengths)))
    if fixed:
        [shape] = {pack.inputs["tokens"].shape for pack in packs}
        assert math.prod(shape) in [budget >> halvings for halvings in range(8)]


def test_a_cpu_packs_only_where_batches_would_be_small():
    model = load_model("vdcnn_dbpedia")
    layers, backend = model.select_layers(None), Recording(model)
    inference = Inference(model, backend)
    inference.activations(["a river"], layers)
    inference.activations([f"{number:0100}" for number in range(80)], layers)
    assert (len(backend.plain), backend.packs) == (2, [])
    texts = ["a river in wales. " * 9] * 40
    texts = [text[: 100 + index] for index, text in enumerate(texts)]
    together = inference.activations(texts, layers)
    assert (len(backend.plain), len(backend.packs)) == (2, 2)
    alone = np.concatenate([inference.activations([text], layers) for text in texts])
    np.testing.assert_allclose(together, alone, atol=1e-4 * alone.max())


def test_the_bundled_model_keeps_winograd_on_a_cpu_and_runs_in_half_precision():
    model = load_model("vdcnn_dbpedia")
    graph = Packed(model.default_layers)
    kinds = [node.op_type for node in tune(model, graph, "cpu")[0].graph.node]
    assert kinds.count("Conv") == 1
    half = Session(to_half(tune(model, graph, "cuda")[0]).SerializeToString())
    assert TOLERANCE / 10 < error_of(half.run_bound, model, graph) < HALF_TOLERANCE


def test_a_whole_job_in_fixed_shapes_gives_the_same_tables(wide, tmp_path, monkeypatch):
    texts = [f"{number} {text}" for number, text in enumerate(small_corpus(60))]
    plain = explain(wide, texts, tmp_path / "plain.duckdb", parser="ngram", top_k=3)
    backend = LikeGpu(load_model(wide))
    monkeypatch.setattr("unitgloss.serving.backend.EmbeddedBackend", lambda *_: backend)
    db = explain(wide, texts, tmp_path / "packed.duckdb", parser="ngram", top_k=3)
    assert backend.packs
    assert backend.plain == []
    # Packing rounds differently, and may pick another of the texts that tie at a quantile.
    assert_same_tables(db, plain, leave_out=["quantile_texts.text_id"])


def test_dbpedia_takes_few_shapes_that_are_mostly_text(shared_data, tmp_path, monkeypatch):
    class NotRunning(LikeGpu):
        def run(self, graph, inputs):
            self.packs.append(inputs)
            rows = len(inputs["tokens"])
            return {name: np.zeros((rows, packing.SLOTS, 64), np.float32) for name in ["block0"]}

    model = load_model("vdcnn_dbpedia")
    backend, spacing = NotRunning(model), Packed(model.default_layers).spacing(model)
    monkeypatch.setattr("unitgloss.serving.backend.EmbeddedBackend", lambda *_: backend)
    monkeypatch.setattr(Packed, "spacing", lambda *_: spacing)  # that of all four layers
    corpus = shared_data / "dbpedia14" / "train.csv.gz"
    sweep("vdcnn_dbpedia", corpus, tmp_path / "run.duckdb", layers="block0")
    shapes = {tuple(value.shape for value in inputs.values()) for inputs in backend.packs}
    text = sum(inputs["sizes"].sum() for inputs in backend.packs)
    assert len(shapes) <= 8
    assert text >= 0.85 * sum(inputs["tokens"].size for inputs in backend.packs) > 0
