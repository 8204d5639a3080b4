"""Batches that fit in memory, and the CUDA path as far as it goes without a GPU."""

import ctypes
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest

from support import small_corpus
from unitgloss.common import UserError
from unitgloss.serving import memory, session
from unitgloss.serving.embedded import EmbeddedBackend
from unitgloss.serving.graphs import Graph
from unitgloss.serving.inference import Inference
from unitgloss.serving.memory import OutOfMemory, gpu_batch_tokens
from unitgloss.serving.model import load_model

GB = 2**30


class Cramped(EmbeddedBackend):
    """Has room for only so many tokens."""

    def __init__(self, model, room):
        super().__init__(model, cores=1)
        self.room, self.refused = room, []

    def run(self, graph, inputs):
        if inputs["tokens"].size > self.room:
            self.refused.append(inputs["tokens"].size)
            raise OutOfMemory("No room.")
        return super().run(graph, inputs)


def test_a_batch_that_does_not_fit_is_halved_and_not_tried_again(tiny, capsys):
    model = load_model(tiny)
    texts = [text.ljust(20, ".")[:20] for text in small_corpus(100)]
    expected = Inference(model, EmbeddedBackend(model, 1)).activations(texts, model.layers)
    inference = Inference(model, backend := Cramped(model, room=300))
    for _ in range(2):
        np.testing.assert_allclose(inference.activations(texts, model.layers), expected, atol=1e-6)
    assert backend.refused == [2000, 1000, 500]
    assert capsys.readouterr().err.count("smaller batches") == 1


def test_one_text_that_does_not_fit_is_an_error(tiny):
    model = load_model(tiny)
    with pytest.raises(UserError, match="Even one row of 7 tokens does not fit"):
        Inference(model, Cramped(model, room=5)).activations(["a river"] * 3, model.layers)


def test_onnx_runtimes_own_failure_to_allocate_is_recognised():
    node = onnx.helper.make_node("ConstantOfShape", ["shape"], ["zeros"])
    shape = onnx.helper.make_tensor_value_info("shape", onnx.TensorProto.INT64, [1])
    graph = onnx.helper.make_graph([node], "huge", [shape], [onnx.ValueInfoProto(name="zeros")])
    opsets = [onnx.helper.make_opsetid("", 18)]
    proto = onnx.helper.make_model(graph, ir_version=10, opset_imports=opsets)
    with pytest.raises(session.RUNTIME_ERRORS) as raised:
        session.Session(proto.SerializeToString())({"shape": np.array([2**55])})
    assert session.is_out_of_memory(raised.value)


def test_a_gpus_batches_grow_with_its_free_memory_up_to_a_limit():
    model = load_model("vdcnn_dbpedia")  # 13 layers of 64 values a token
    sizes = [gpu_batch_tokens(model, free) for free in (-GB, GB // 4, GB, 80 * GB)]
    assert sizes == [2**10, 2**14, 2**16, 2**18]
    assert gpu_batch_tokens(model, GB, batches=2) == 2**15


@pytest.fixture
def gpu(monkeypatch):
    """Stands in for a GPU with 1 GB free. Sessions that ask for it run on the CPU."""
    state = SimpleNamespace(settings=[], error=None)

    class Driver:
        def __getattr__(self, _):
            return lambda *_: 0

        def cuMemGetInfo_v2(self, free, _):
            free.contents.value = GB
            return 0

    class OnGpu(onnxruntime.InferenceSession):
        def __init__(self, graph, options, providers):
            state.settings += [each[1] for each in providers if isinstance(each, tuple)]
            super().__init__(graph, options, [session.CPU])

        def get_providers(self):
            return [session.CUDA, session.CPU]

    def run_bound(self, inputs):
        if state.error:
            raise RuntimeError(state.error)
        return dict(zip(self._outputs, self._session.run(None, inputs), strict=True))

    monkeypatch.setattr(memory, "ctypes", SimpleNamespace(**vars(ctypes)))
    monkeypatch.setattr(memory.ctypes, "CDLL", lambda _: Driver())
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [session.CUDA])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)
    monkeypatch.setattr(onnxruntime, "InferenceSession", OnGpu)
    monkeypatch.setattr(session.Session, "run_bound", run_bound)
    return state


@pytest.mark.parametrize("fp16", [False, True])
def test_only_half_precision_allows_tensor_cores(fp16, gpu, tiny):
    model = load_model(tiny)
    EmbeddedBackend(model, 1, "cuda", fp16).check(model.layers)
    assert {each["use_tf32"] for each in gpu.settings} == {"1" if fp16 else "0"}


def test_the_backend_sizes_its_batches_by_what_the_driver_says_is_free(gpu):
    assert EmbeddedBackend(load_model("vdcnn_dbpedia"), 1, "cuda").batch_tokens == 2**15


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        ("CUDA failure 2: out of memory ; GPU=0", OutOfMemory),
        ("CUBLAS failure 3: CUBLAS_STATUS_ALLOC_FAILED", OutOfMemory),
        ("CUDA failure 700: an illegal memory access was encountered\nat line 9", UserError),
    ],
)
def test_an_error_of_cuda_is_one_line(error, kind, gpu, tiny):
    gpu.error = error
    with pytest.raises(UserError, match=r"^tiny [^\n]* on the GPU[^\n]*$") as raised:
        EmbeddedBackend(load_model(tiny), 1, "cuda").run(Graph(("conv0",)), {})
    assert raised.type is kind
