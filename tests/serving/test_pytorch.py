"""The PyTorch runtime against plain hooks and against ONNX: on a CPU, and on any GPU."""

from contextlib import contextmanager
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import environment  # noqa: F401  (for a run without conftest.py, on a bare GPU machine)
import factories
from architectures import ARCHITECTURES, hooked_layers, save_model, tiny_model
from classifier import LastState
from factories import checkpoint
from support import ALPHABET, assert_same_tables, query, small_corpus
from unitgloss.common import UserError
from unitgloss.export import export_model, load_module
from unitgloss.jobs import explain, sweep
from unitgloss.serving.backend import BackendOptions
from unitgloss.serving.graphs import Graph
from unitgloss.serving.graphs.ablation import ablatable
from unitgloss.serving.graphs.next_words import WORD_SCORES
from unitgloss.serving.graphs.untrained import untrained_twin
from unitgloss.serving.inference import Ablation, open_inference
from unitgloss.serving.model import load_model
from unitgloss.serving.pytorch import fusion, loader
from unitgloss.text.batches import padded_batches
from unitgloss.text.tokenizers import Tokens

TEXTS = ["a", "Oslo", *small_corpus(14)]
GPU = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")]
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=GPU)])


def on_a_gpu(test):
    return GPU[0](GPU[1](test))


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """By name: a transformer, `vdcnn` or `bytenet`."""

    @cache
    def export(name, runtime="torch"):
        folder = tmp_path_factory.mktemp(name)
        if name in ARCHITECTURES:
            source = save_model(name, tiny_model(name), folder / "hf")
        else:
            checkpoint(name).save(source := folder)
        return export_model(source, folder / name, runtime=runtime)

    return export


@contextmanager
def opened(model, device="cpu", fp16=False):
    model = model if hasattr(model, "layers") else load_model(model)
    with open_inference(model, model.layers, BackendOptions(device, fp16)) as inference:
        yield inference


def ids_of(model, text):
    return torch.from_numpy(model.tokenizer.encode([text], model.max_length).ids)[None]


def by_position(inference, texts):
    """For each text, each layer as [positions, units]."""
    found = {}

    def visit(rows, layers):
        found.update({row: [each[i].copy() for each in layers] for i, row in enumerate(rows)})

    inference.visit_positions(texts, inference.model.layers, visit)
    return [found[row] for row in range(len(texts))]


def assert_close(found, expected, tolerance=1e-4):
    assert np.shape(found) == np.shape(expected)
    scale = max(float(np.abs(np.asarray(expected)).max()), 1)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * scale, equal_nan=False)


@on_each_device
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_padded_batches_of_each_architecture_match_hooks_on_single_texts(exported, name, device):
    module = tiny_model(name)
    with opened(exported(name), device) as inference:
        model = inference.model
        pooled, positions = (
            inference.activations(TEXTS, model.layers),
            by_position(inference, TEXTS),
        )
        peaks = inference.activations(TEXTS, [replace(x, pool="max") for x in model.layers])
    assert_close(peaks, [np.concatenate(each, 1).max(0) for each in positions])
    assert model.recipe.padding == ("plain" if ARCHITECTURES[name].causal else "masked")
    assert model.default_layers == ("ffn0", "ffn1")
    for text, own_pooled, own_positions in zip(TEXTS, pooled, positions, strict=True):
        hooked = hooked_layers(name, module, ids_of(model, text))
        assert hooked.keys() == {*(layer.name for layer in model.layers), *model.task_outputs}
        expected = [hooked[layer.name][0].T for layer in model.layers]
        assert_close(own_pooled, torch.cat(expected, 1).mean(0))
        assert_close(np.concatenate(own_positions, 1), torch.cat(expected, 1))


@on_each_device
@pytest.mark.parametrize("name", ["gpt2", "gemma"])
def test_words_are_scored_by_the_models_own_logits(exported, name, device, monkeypatch):
    monkeypatch.setattr("unitgloss.serving.pytorch.runner.MOST_LOGITS", 2 * 7 * 300)
    graph, rng = Graph(WORD_SCORES), np.random.default_rng(0)
    with opened(exported(name), device) as inference:
        inputs = graph.trial(inference.model, rng.integers(300, size=(5, 7)), rng)
        inputs["words"][0, 0, 0] = -1
        found = inference.run(graph, inputs)
    logits = tiny_model(name)(torch.from_numpy(inputs["tokens"])).logits.detach()
    words = torch.from_numpy(inputs["words"])
    for output, scores in zip(WORD_SCORES, (logits, logits.log_softmax(2)), strict=True):
        assert_close(found[output], scores.gather(2, words.clamp(min=0)) * (words >= 0))


@on_each_device
@pytest.mark.parametrize("name", ["vdcnn", "bytenet"])
@pytest.mark.slow
def test_our_own_networks_give_what_onnx_gives(exported, name, device):
    rng, targets = np.random.default_rng(0), TEXTS[::-1] if name == "bytenet" else None
    with opened(exported(name), device) as ours, opened(exported(name, "onnx")) as onnx:
        layers = onnx.model.layers
        for field in ("name", "units", "stride", "offset"):
            assert {(x.name, getattr(x, field)) for x in ours.model.layers} == {
                (x.name, getattr(x, field)) for x in layers
            }
        assert ours.backend.pads == (name == "bytenet")
        assert set(ablatable(ours.model)) == set(ablatable(onnx.model))
        assert_close(ours.activations(TEXTS, layers), onnx.activations(TEXTS, layers))
        for layer in layers:
            assert_close(ours.positions(TEXTS[5], layer), onnx.positions(TEXTS[5], layer))
        chosen = rng.integers([[len(TEXTS)], [len(layers)], [4]], size=(3, 40))
        wanted = (chosen[0], chosen[1], chosen[2])
        assert_close(*(each.wanted_activations(TEXTS, layers, wanted) for each in (ours, onnx)))
        ablation = Ablation(layers, *wanted, np.full(40, 3, np.float32))
        intact, ablated = (onnx.predict(TEXTS, targets, each) for each in (None, ablation))
        assert np.abs(intact - ablated).max() > 1e-2
        assert_close(ours.predict(TEXTS, targets), intact)
        assert_close(ours.predict(TEXTS, targets, ablation), ablated)
    state = checkpoint(name).module.state_dict()
    assert all(map(torch.equal, load_module(exported(name)).state_dict().values(), state.values()))


@on_each_device
def test_a_factorys_layers_end_after_their_norm_and_relu(tmp_path, device):
    folder = export_model(
        "factories:Convolutions", tmp_path / "m", alphabet=ALPHABET, max_length=90, runtime="torch"
    )
    module = factories.Convolutions().eval().requires_grad_(False)
    with opened(folder, device) as inference:
        model = inference.model
        assert [(x.name, x.stride) for x in model.layers] == [("first.0", 1), ("second", 2)]
        assert model.min_length == 6
        assert model.class_count == 3
        assert not inference.backend.pads
        for text in TEXTS[2:6]:
            first = module.first(module.embedding(ids_of(model, text)).mT)
            second = module.second(torch.max_pool1d(first, 2)).relu()
            means = torch.cat([first.mean(2), second.mean(2)], 1)
            assert_close(inference.activations([text], model.layers), means)
            assert_close(inference.predict([text]), module.dense(second.amax(2)))
            second[:, 4] = 2
            ablation = Ablation(model.layers, *np.array([[0], [1], [4]]), np.float32([2]))
            assert_close(inference.predict([text], None, ablation), module.dense(second.amax(2)))


@on_each_device
def test_a_model_of_one_length_leaves_its_padding_out_of_the_mean(tmp_path, device):
    folder = export_model(
        "factories:OneHot", tmp_path / "m", alphabet=ALPHABET, max_length=80, runtime="torch"
    )
    module, text = factories.OneHot().requires_grad_(False), "old film"
    with opened(folder, device) as inference:
        ids = torch.nn.functional.pad(ids_of(inference.model, text), (0, 80 - len(text)))
        rows = torch.nn.functional.one_hot(ids, factories.IDS)[..., 2:].mT.float()
        expected = module.conv(module.norm(rows)).relu()[..., : len(text)].mean(2)
        assert_close(inference.activations([text], inference.model.layers), expected)
        assert_close(inference.predict([text]), module(rows))


@on_each_device
def test_ablating_a_recurrent_layer_reaches_its_last_state(tmp_path, device):
    torch.save((module := LastState()).state_dict(), weights := tmp_path / "weights.pt")
    options = {"alphabet": ALPHABET, "max_length": 40, "weights": weights, "runtime": "torch"}
    with opened(export_model("classifier:LastState", tmp_path / "m", **options), device) as ours:
        assert ablatable(ours.model) == ["lstm"]
        ablation = Ablation(ours.model.layers, *np.array([[0], [1], [7]]), np.float32([0.5]))
        _, (last, _) = module.lstm(module.embedding(ids_of(ours.model, "old film")))
        last = torch.cat(tuple(last), 1).detach()
        last[0, 7] = 0.5
        assert_close(ours.predict(["old film"], None, ablation), module.dense(last).detach())


@on_each_device
def test_a_packed_recurrent_layer_is_read_and_ablated(tmp_path, device):
    options = {"alphabet": ALPHABET, "max_length": 40, "runtime": "torch"}
    module, texts = factories.Packing().requires_grad_(False), ["old film", "new film", "a garden"]
    with opened(export_model("factories:Packing", tmp_path / "m", **options), device) as ours:
        states, _ = module.gru(module.embedding(torch.cat([ids_of(ours.model, x) for x in texts])))
        assert_close(ours.activations(texts, ours.model.layers), states.mean(1))
        states[2, :, 3] = 0.5
        ablation = Ablation(ours.model.layers, *np.array([[2], [0], [3]]), np.float32([0.5]))
        assert_close(ours.predict(texts, None, ablation), module.dense(states.amax(1)))


@pytest.mark.parametrize(
    "device", [pytest.param("cpu", marks=pytest.mark.slow), pytest.param("cuda", marks=GPU)]
)
def test_compiled_blocks_give_the_same_layers(exported, device, monkeypatch):
    """On a CPU, the captured graphs run as they are, as building kernels takes a minute."""
    graphs, real = [], torch.compile

    def backend(graph, inputs):
        graphs.append(graph)
        return graph if device == "cpu" else torch._inductor.compile(graph, inputs)

    monkeypatch.setattr(torch, "compile", lambda f, **options: real(f, backend=backend, **options))
    fusion._compiled.cache_clear()
    model, options = load_model(exported("llama")), BackendOptions(device, compile=True)
    layers = model.select_layers("residual0,ffn1")
    with open_inference(model, layers, options) as compiled, opened(model) as plain:
        assert_close(*(each.activations(TEXTS, layers) for each in (compiled, plain)))
    fusion._compiled.cache_clear()
    assert len(graphs) == 4  # a whole block, and the other's attention, norm and SiLU


def test_pytorchs_lack_of_memory_halves_a_batch_and_other_errors_are_one_line(exported):
    def embed(_, arguments):
        if len(arguments[0]) > 3:
            raise failure

    with opened(exported("llama")) as inference:
        layers = inference.model.layers
        expected = inference.activations(TEXTS, layers)
        inference.backend._runner.module.model.embed_tokens.register_forward_pre_hook(embed)
        failure = RuntimeError("CUDA error: an illegal memory access\nFor debugging, consider")
        with pytest.raises(
            UserError, match=r"^llama failed: CUDA error: an illegal memory access$"
        ):
            inference.activations(TEXTS, layers)
        failure = torch.OutOfMemoryError("CUDA out of memory.")
        assert_close(inference.activations(TEXTS, layers), expected)


def test_a_pass_stops_at_the_last_layer_needed(exported):
    with opened(exported("llama")) as inference:
        called = []
        for path, part in inference.backend._runner.module.named_modules():
            part.register_forward_hook(lambda *_, path=path: called.append(path))
        inference.activations(TEXTS[:1], inference.model.select_layers("ffn0"))
    assert called[-1] == "model.layers.0.mlp.up_proj"


@pytest.mark.parametrize("name", ["llama", "gpt2", "gemma", "qwen_moe", "bert"])
def test_half_weights_that_are_widened_on_use_give_float32s_results(name, tmp_path, monkeypatch):
    monkeypatch.setattr(loader, "LARGE", 0)
    monkeypatch.setattr("unitgloss.serving.pytorch.half_weights.PIECE", 40)
    source = save_model(name, tiny_model(name).bfloat16(), tmp_path / "hf")
    module = tiny_model(name)
    for weight in module.parameters():
        weight.data = weight.data.bfloat16().float()
    with opened(export_model(source, tmp_path / "m", runtime="torch")) as inference:
        stored = {weight.dtype for weight in inference.backend._runner.module.parameters()}
        assert (torch.bfloat16 in stored) == (name != "gemma")  # it has a constant in bfloat16
        hooked = hooked_layers(name, module, ids_of(inference.model, TEXTS[4]))
        for layer in inference.model.layers:
            assert_close(inference.positions(TEXTS[4], layer), hooked[layer.name][0].T, 1e-5)


@on_each_device
def test_a_twin_has_fresh_weights_and_fitted_norms(exported, device, tmp_path):
    model = load_model(exported("vdcnn"))
    twin, other = (untrained_twin(model, TEXTS, seed) for seed in (0, 1))
    twin.save(tmp_path / "twin")
    assert len({model.hash, twin.hash, other.hash}) == 3
    assert load_model(tmp_path / "twin").hash == twin.hash
    with opened(tmp_path / "twin", device) as inference, opened(twin) as again:
        assert_close(*(each.activations(TEXTS, model.layers) for each in (inference, again)), 1e-3)
        module, normalised = again.backend._runner.module, []
        last = module.stages[-1][-1].second
        last.norm.register_forward_hook(lambda *call: normalised.append(call[2][0].clone()))
        for text in TEXTS:
            module(ids_of(model, text))
    values = torch.cat(normalised, 1)
    assert_close(values.mean(1), np.zeros(512), 1e-3)
    assert_close(values.var(1, correction=0), np.ones(512), 1e-2)
    before = checkpoint("vdcnn").module.stages[-1][-1].second.conv.weight.detach().flatten()
    assert abs(np.corrcoef(last.conv.weight.flatten(), before)[0, 1]) < 0.01
    assert float(last.conv.weight.std() / before.std()) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("name, gain", [("llama", 1), ("gemma", 0)])
def test_a_twins_norms_change_nothing(exported, name, gain):
    module = loader.load_module(untrained_twin(load_model(exported(name)), TEXTS, 0))
    assert (module.model.norm.weight == gain).all()  # Gemma multiplies by 1 + weight


@given(st.lists(st.integers(0, 40), max_size=30), st.integers(1, 400), st.integers(1, 4))
def test_padded_batches_hold_each_text_once_within_the_budget(lengths, budget, shortest):
    lengths = np.array(lengths, np.int64)
    tokens, seen = Tokens(np.arange(1, lengths.sum() + 1), lengths, lengths), []
    for rows, ids, counts in padded_batches(tokens, budget, shortest, -1):
        assert ids.size <= budget or len(rows) == 1
        assert counts.tolist() == lengths[rows].clip(shortest).tolist()
        assert ids.shape[1] == counts.max()
        for row, padded in zip(rows, ids, strict=True):
            own = tokens.ids[tokens.starts[row] :][: lengths[row]].tolist()
            assert padded.tolist() == own + [-1] * (len(padded) - len(own))
        seen += rows.tolist()
    assert sorted(seen) == list(range(len(lengths)))


@on_each_device
@pytest.mark.slow
def test_explain_gives_the_tables_that_onnx_gives(exported, device, tmp_path):
    corpus, options = small_corpus(40), {"parser": "ngram", "top_k": 3}
    ours = explain(exported("bytenet"), corpus, tmp_path / "a.duckdb", device=device, **options)
    onnx = explain(exported("bytenet", "onnx"), corpus, tmp_path / "b.duckdb", **options)
    assert_same_tables(ours, onnx)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_cuda_without_a_gpu_is_refused(exported, tmp_path):
    with pytest.raises(UserError, match="--device cuda cannot work"):
        sweep(exported("llama"), TEXTS, tmp_path / "run.duckdb", device="cuda")


@on_a_gpu
@pytest.mark.parametrize("name", ["llama", "bert", "bytenet", "vdcnn"])
def test_half_precision_is_close_and_its_means_are_float32(exported, name):
    with opened(exported(name), "cuda", fp16=True) as half, opened(exported(name)) as full:
        found, expected = (each.activations(TEXTS, full.model.layers) for each in (half, full))
    assert_close(found, expected, 0.1)
    assert (found != torch.from_numpy(found).bfloat16().float().numpy()).mean() > 0.3


@contextmanager
def gpu_memory_of(megabytes):
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + megabytes * 2**20
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


@on_a_gpu
def test_a_batch_for_which_the_gpu_has_no_room_is_halved(exported, capsys):
    texts = [text[:20].ljust(20, "a") * 4 for text in small_corpus(800)]
    with opened(exported("vdcnn"), "cuda") as inference:
        expected = inference.activations(texts, inference.model.layers)
        with gpu_memory_of(20):
            assert_close(inference.activations(texts, inference.model.layers), expected)
    assert "ran out of memory on the GPU" in capsys.readouterr().err


@on_a_gpu
def test_weights_that_the_gpu_cannot_hold_are_refused(exported, monkeypatch, tmp_path):
    folder = exported("vdcnn")
    needed = 4 * load_model(folder).recipe.parameters
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (needed - 1, needed))
    with pytest.raises(UserError, match="Give --fp16, which halves them"):
        sweep(folder, TEXTS, tmp_path / "run.duckdb", device="cuda")
    db = sweep(folder, TEXTS, tmp_path / "run.duckdb", device="cuda", fp16=True)
    assert query(db, "SELECT count(activation) FROM activations") == [(960 * len(TEXTS),)]


def test_a_twin_leaves_alone_a_module_that_its_factory_shares(tmp_path):
    options = {"alphabet": ALPHABET, "max_length": 90, "runtime": "torch"}
    with opened(export_model("factories:always_the_same", tmp_path / "m", **options)) as trained:
        model = trained.model
        before = trained.activations(TEXTS, model.layers)
        with opened(untrained_twin(model, TEXTS, 0)):
            assert_close(trained.activations(TEXTS, model.layers), before)


def test_a_twin_reads_texts_and_layers_as_its_model_does(exported):
    twin = untrained_twin(load_model(exported("gpt2")), TEXTS, 0)
    assert (twin.start_tokens, twin.is_transformer) == ([0], True)
    assert not untrained_twin(load_model(exported("bytenet")), TEXTS, 0).is_transformer
