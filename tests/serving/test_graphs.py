"""Derived graphs, held to PyTorch: faster convolutions, folding, cutting off and narrowing."""

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

from support import ALPHABET, query, sample_rows, tiny_model
from unitgloss.common import UserError
from unitgloss.export import export_model, load_module
from unitgloss.jobs import sweep
from unitgloss.serving import session
from unitgloss.serving.embedded import EmbeddedBackend
from unitgloss.serving.graphs import Graph, winograd
from unitgloss.serving.graphs.edits import keep_outputs
from unitgloss.serving.graphs.parity import HALF_TOLERANCE, TOLERANCE, error_of
from unitgloss.serving.graphs.periodic import is_local, skip_cycles
from unitgloss.serving.graphs.tuner import to_half, tune
from unitgloss.serving.inference import Inference
from unitgloss.serving.model import load_model
from unitgloss.serving.session import Session
from unitgloss.text.batches import periods_of

SIZE = len(ALPHABET) + 2


class Mixed(nn.Module):
    """Convolutions that Winograd suits (the first four) among ones that it must leave alone."""

    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(SIZE, 64)
        self.same, self.valid = nn.Conv1d(64, 64, 3, padding=1), nn.Conv1d(64, 64, 3, bias=False)
        self.full, self.residual = nn.Conv1d(64, 80, 3, padding=2), nn.Conv1d(80, 80, 3, padding=1)
        self.dilated = nn.Conv1d(80, 64, 3, padding=2, dilation=2)
        self.strided = nn.Conv1d(64, 64, 3, padding=1, stride=2)
        self.grouped = nn.Conv1d(64, 64, 3, padding=1, groups=2)
        self.wider = nn.Conv1d(64, 64, 5, padding=2)
        self.norm, self.late_norm = nn.BatchNorm1d(64), nn.BatchNorm1d(64)
        for norm in (self.norm, self.late_norm):
            norm.running_mean.normal_(0, 0.1)
            norm.running_var.uniform_(0.5, 1)

    def layers(self, tokens):
        yield (x := F.leaky_relu(self.norm(self.same(self.embedding(tokens).transpose(1, 2)))))
        yield (x := torch.tanh(self.valid(F.max_pool1d(x, 3, 2, 1))))
        yield (x := F.relu(self.full(x)))
        yield (branch := F.elu(self.residual(x)))
        yield (x := F.relu(self.dilated(F.max_pool1d(x + branch, 2))))
        yield (x := F.relu6(self.strided(x)))
        yield (x := F.relu(self.grouped(x)))
        yield self.late_norm(F.relu(self.wider(x)))

    def forward(self, tokens):
        return list(self.layers(tokens))[-1].amax(2)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    torch.manual_seed(0)
    module, folder = Mixed().eval(), tmp_path_factory.mktemp("mixed")
    options = {"input_names": ["ids"], "dynamic_axes": {"ids": {0: "b", 1: "n"}}, "dynamo": False}
    with pytest.warns(DeprecationWarning):
        torch.onnx.export(
            module,
            (torch.ones(2, 40).long(),),
            folder / "a.onnx",
            do_constant_folding=False,
            **options,
        )
    model = load_model(export_model(folder / "a.onnx", folder / "model", alphabet=ALPHABET))
    return module, Inference(model, EmbeddedBackend(model, cores=2))


def operators(graph, kind):
    return sum(node.op_type == kind for node in graph.graph.node)


def by_pytorch(module, texts):
    with torch.no_grad():
        ids = [torch.tensor([[ALPHABET.index(c) + 2 for c in text]]) for text in texts]
        return [[x[0].mean(1).numpy() for x in module.layers(tokens)] for tokens in ids]


def test_each_saving_applies_only_where_it_is_valid(mixed):
    model = mixed[1].model
    whole = Graph(model.default_layers)
    assert operators(winograd.winograd(whole.derive(model)), "Conv") == 4
    assert operators(winograd.winograd(whole.derive(model), 64 * 80), "Conv") == 6
    assert operators(tune(model, whole, "cpu")[0], "Conv") == 8
    assert operators(tune(model, whole, "cpu")[0], "BatchNormalization") == 1
    assert operators(tune(model, whole, "cuda")[0], "Conv") == 8
    assert operators(tune(model, Graph(model.default_layers[:2]), "cuda")[0], "Conv") == 2
    computes_whole_layer = [
        operators(Graph(model.default_layers[:end], narrow=True).derive(model), "GatherElements")
        for end in range(1, 9)
    ]
    assert computes_whole_layer == [0, 0, 0, 0, 0, 0, 1, 1]


def test_the_layers_stay_2d_from_the_first_convolution_to_the_last(mixed):
    model = mixed[1].model
    tuned, _ = tune(model, Graph(model.default_layers[:7]), "cpu")
    assert {len(x.dims) for x in tuned.graph.initializer if len(x.dims) > 2} == {4}
    assert operators(tuned, "Unsqueeze") == 1


@pytest.mark.parametrize("pairs", [0, 64 * 80, 80 * 80])
def test_winograd_may_begin_at_any_layer(mixed, pairs, monkeypatch):
    monkeypatch.setattr("unitgloss.serving.graphs.tuner.FEWEST_PAIRS", pairs)
    module, model, texts = mixed[0], mixed[1].model, ["a river in the north", "an old film"]
    assert operators(tune(model, Graph(model.default_layers), "cpu")[0], "Conv") < 8
    found = Inference(model, EmbeddedBackend(model, 1)).activations(texts, model.layers)
    expected = [np.concatenate(row) for row in by_pytorch(module, texts)]
    np.testing.assert_allclose(found, expected, atol=1e-5)


@settings(max_examples=12)
@given(
    st.lists(st.text(ALPHABET, min_size=5, max_size=40), min_size=1, max_size=6), st.integers(0, 99)
)
def test_any_units_of_any_texts_match_pytorch(mixed, texts, seed):
    module, inference = mixed
    layers, rng = inference.model.layers, np.random.default_rng(seed)
    expected = by_pytorch(module, texts)
    everything = inference.activations(texts, layers)
    np.testing.assert_allclose(everything, [np.concatenate(row) for row in expected], atol=1e-5)

    wanted = [
        (text, depth, unit)
        for text in range(len(texts))
        for depth in rng.choice(8, 2)
        for unit in rng.choice(64, rng.choice([1, 7, 40]))
    ]
    found = inference.wanted_activations(texts, layers, tuple(np.array(wanted).T))
    np.testing.assert_allclose(found, [expected[t][d][u] for t, d, u in wanted], atol=1e-5)


@settings(max_examples=15)
@given(
    st.lists(st.text(ALPHABET, min_size=1, max_size=24), min_size=1, max_size=8),
    st.integers(5, 300),
    st.sampled_from([3, 7]),
)
def test_repetitive_texts_match_pytorch(mixed, cycles, length, depth):
    module, inference = mixed
    texts = [(cycle * length)[:length] for cycle in cycles]
    wanted = [(t, d, unit) for t in range(len(texts)) for d in range(depth + 1) for unit in (0, 9)]
    found = inference.wanted_activations(texts, inference.model.layers, tuple(np.array(wanted).T))
    expected = by_pytorch(module, texts)
    np.testing.assert_allclose(found, [expected[t][d][u] for t, d, u in wanted], atol=1e-5)


def test_a_convolution_sees_one_cycle_and_the_ends(mixed):
    model = mixed[1].model
    graph = skip_cycles(Graph(model.default_layers[:1]).derive(model), 5)
    [convolution] = (node for node in graph.graph.node if node.op_type == "Conv")
    run = Session(keep_outputs(graph, convolution.output).SerializeToString())
    cycle = np.array([[5, 6, 7]])
    [output] = run({"tokens": np.tile(cycle, 100), "cycle": cycle}).values()
    assert output.shape == (1, 64, 6)


@pytest.mark.parametrize("kind", ["CumSum", "Softmax"])
def test_a_layer_that_sees_the_whole_text_skips_no_cycle(mixed, kind):
    graph = Graph(mixed[1].model.default_layers).plain(mixed[1].model)
    assert is_local(graph, 5)
    next(node for node in graph.graph.node if node.op_type == "Tanh").op_type = kind
    assert not is_local(graph, 5)
    assert [value.name for value in skip_cycles(graph, 5).graph.input] == ["tokens"]


@given(st.lists(st.integers(0, 2), min_size=1, max_size=12))
def test_a_period_is_the_shortest_that_fits_twice(row):
    fitting = [p for p in range(1, len(row) // 2 + 1) if row[p:] == row[:-p]]
    assert periods_of(np.array([row])).tolist() == [min(fitting, default=len(row))]


@pytest.mark.slow
def test_the_bundled_model_is_within_1e_4_of_each_layers_range():
    model, module, expected = load_model("vdcnn_dbpedia"), load_module("vdcnn_dbpedia"), []
    texts = [*(row["text"] for row in sample_rows()[::20]), "a", "ab", "x" * 1014]
    for block in module.blocks().values():
        block.register_forward_hook(lambda *call: expected.append(call[2][0].mean(1).numpy()))
    with torch.no_grad():
        for text in texts:
            module(torch.from_numpy(model.tokenizer.encode([text], 1014).ids)[None])
    found = Inference(model, EmbeddedBackend(model, 2)).activations(
        texts, model.select_layers(None)
    )
    for depth, ours in enumerate(np.split(found, [64, 192, 448], axis=1)):
        theirs = np.array(expected[depth::4])
        assert np.abs(ours - theirs).max() <= 1e-4 * np.ptp(theirs)
    assert operators(tune(model, Graph(model.default_layers), "cpu")[0], "Conv") == 5


def test_a_saving_that_gives_wrong_values_is_dropped_with_a_note(wide, monkeypatch, capsys):
    monkeypatch.setattr(winograd, "FILTER", winograd.FILTER * 1.001)
    monkeypatch.setattr("unitgloss.serving.graphs.tuner.FEWEST_PAIRS", 0)
    model = load_model(wide)
    assert operators(tune(model, Graph(model.default_layers), "cpu")[0], "Split") == 0
    assert "Using plain ones" in capsys.readouterr().err


def test_a_planted_unit_that_never_quite_fires_stays_dead(tmp_path):
    weight, bias = np.zeros((64, 64, 3)), np.full(64, -2.0)
    weight[:, [ALPHABET.index(c) + 2 for c in "inq"], [0, 1, 2]] = 1
    model = tiny_model(tmp_path / "model", weights=(np.eye(SIZE, 64), (weight, bias, 1)))
    db = sweep(model, ["singing in rain", "a thin line"], tmp_path / "run.duckdb")
    assert query(db, "SELECT DISTINCT max_activation, dead FROM units") == [(0, True)]


def test_a_constant_unit_is_dead_on_texts_of_any_length(tmp_path):
    bias = np.random.default_rng(0).uniform(0.05, 2, 32)
    weights = np.ones((SIZE, 8)), (np.zeros((32, 8, 3)), bias, 1)
    texts = ["a" * length for length in range(14, 1015, 10)]
    db = sweep(tiny_model(tmp_path / "model", weights=weights), texts, tmp_path / "run.duckdb")
    assert query(db, "SELECT dead, count(*) FROM units GROUP BY dead") == [(True, 32)]


@pytest.mark.parametrize("narrow", [False, True])
def test_half_precision_and_io_binding_as_far_as_a_cpu_can_run_them(narrow):
    model = load_model("vdcnn_dbpedia")
    graph = Graph(model.default_layers, narrow)
    half = Session(to_half(tune(model, graph, "cuda")[0]).SerializeToString())
    assert TOLERANCE / 10 < error_of(half.run_bound, model, graph) < HALF_TOLERANCE


@pytest.mark.skipif(session.CUDA in onnxruntime.get_available_providers(), reason="has CUDA")
@pytest.mark.parametrize("cause", ["CPU only", "both installed", "no GPU"])
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_cuda_that_cannot_work_is_an_error_that_says_why(
    cause, tiny, corpus, tmp_path, monkeypatch
):
    if cause == "both installed":
        (tmp_path / "onnxruntime_gpu-1.dist-info").mkdir()
        (tmp_path / "onnxruntime_gpu-1.dist-info" / "METADATA").write_text(
            "Name: onnxruntime-gpu\n"
        )
        monkeypatch.syspath_prepend(tmp_path)
    if cause == "no GPU":  # the provider is listed, and the session then falls back to the CPU
        monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [session.CUDA])
    with pytest.raises(UserError, match=f"--device cuda cannot work: .*{cause}"):
        sweep(tiny, corpus, tmp_path / "run.duckdb", device="cuda")
    assert not (tmp_path / "run.duckdb").exists()


@pytest.mark.gpu
@pytest.mark.skipif(session.CUDA not in onnxruntime.get_available_providers(), reason="needs a GPU")
def test_a_gpu_agrees_with_the_cpu(corpus, tmp_path):
    values = "SELECT activation FROM activations ORDER BY layer, unit, text_id"
    cpu, gpu = (
        query(sweep("vdcnn_dbpedia", corpus, tmp_path / device, device=device), values)
        for device in ("cpu", "cuda")
    )
    np.testing.assert_allclose(gpu, cpu, atol=1e-4)
