"""The backend in this process for a model of the PyTorch runtime."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from ...common import UserError
from ...common.errors import first_line
from ...common.progress import note
from ..graphs import Graph
from ..memory import OutOfMemory
from ..model import INPUT, Layer, Model
from ..session import Arrays
from .loader import choose_device, load_module
from .runner import Runner
from .twin import fit_norms

TOLERANCE, HALF_TOLERANCE = 1e-3, 1e-1  # of a layer's largest value
CPU_TOKENS = 2048  # enough to pay for reading the weights
MOST_TOKENS = 65_536  # a larger batch makes no GPU faster
GPU_CALLS = 4  # one is launched, one runs, and the results of others are copied and put away


class TorchBackend:
    """One batch is in the module at a time, with all cores or the whole GPU. A user's module need
    not be safe for threads."""

    def __init__(self, model: Model, device: str = "cpu", fp16: bool = False) -> None:
        assert model.recipe is not None
        self._model, self._recipe, self._fp16 = model, model.recipe, fp16
        self._lock = threading.Lock()
        self.pads = model.recipe.padding != "none"
        self.concurrency = 2 if device == "cpu" else GPU_CALLS
        self._device, dtype = choose_device(device, fp16)
        with self._errors(), _without_tf32():
            self._runner = Runner(model, load_module(model, self._device, dtype), dtype)
            if model.recipe.twin is not None:
                fit_norms(self._runner, model.recipe.twin)
            self.batch_tokens = CPU_TOKENS if device == "cpu" else self._tokens_that_fit()

    def check(self, layers: tuple[Layer, ...]) -> None:
        if (sample := self._recipe.sample) is None or not layers:
            return
        graph = Graph(tuple(layer.name for layer in layers))
        error = sample.error(self.run(graph, {INPUT: np.array(sample.tokens)}))
        found = f"activations are off by up to {error:.1e} of a layer's largest"
        if error <= (HALF_TOLERANCE if self._fp16 else TOLERANCE):
            if self._device.type == "cuda":
                note(f"On this GPU, {found}.")
        elif self._fp16:
            raise UserError(f"In half precision, {found}. Leave out --fp16.")
        else:
            raise UserError(
                f"{self._model.name} is not the model that was exported: {found}. Its code or a "
                "library has changed. Export it again."
            )

    def run(self, graph: Graph, inputs: Arrays) -> Arrays:
        with self._errors():
            return graph.select(self._run(graph, inputs), inputs)

    def packing_gain(self, graph: Graph) -> float:
        return 0

    def close(self) -> None:
        with self._lock:
            self._runner.module = torch.nn.Identity()  # so that the weights are freed now
        if self._device.type == "cuda":
            torch.cuda.empty_cache()

    def _run(self, graph: Graph, inputs: Arrays) -> Arrays:
        """The wait for the GPU is outside the lock, so the next batch is launched meanwhile."""
        with self._lock, _without_tf32():
            results = self._runner.run(graph, inputs)
            on_host = {name: _to_host(tensor) for name, tensor in results.items()}
            copied = None
            if self._device.type == "cuda":
                copied = torch.cuda.Event(blocking=True)
                copied.record()
            del results
        if copied is not None:
            copied.synchronize()
        return {name: tensor.numpy() for name, tensor in on_host.items()}

    def _tokens_that_fit(self) -> int:
        """Half of the free memory, over what a token of the longest text is measured to take."""
        graph = Graph(tuple(layer.name for layer in self._model.layers))
        ids = np.ones((1, self._model.max_length), np.int64)
        self._runner.run(graph, {INPUT: ids[:, : self._model.min_length]})  # allocates workspaces
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        self._runner.run(graph, {INPUT: ids})
        per_token = max(torch.cuda.max_memory_allocated() - before, 1) / ids.size
        torch.cuda.empty_cache()
        free, _ = torch.cuda.mem_get_info()
        return int(np.clip(free / 2 / per_token, 1, MOST_TOKENS))

    @contextmanager
    def _errors(self) -> Iterator[None]:
        name = self._model.name
        try:
            yield
        except UserError:
            raise
        except torch.OutOfMemoryError:
            raise OutOfMemory(f"{name} ran out of memory on the GPU.") from None
        except Exception as error:  # the user's code may raise anything
            where = " on the GPU" * (self._device.type == "cuda")
            raise UserError(f"{name} failed{where}: {first_line(error)}") from error


def _to_host(tensor: Tensor) -> Tensor:
    """From a GPU, the copy goes to pinned memory, and is complete only when its stream is."""
    return tensor.to("cpu", non_blocking=True)


@contextmanager
def _without_tf32() -> Iterator[None]:
    """TF32 keeps 10 bits of the mantissa, too few for results that agree to 1e-4. Tensor Cores
    still serve half precision."""
    backends = torch.backends
    parts = (backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn)
    before = [part.fp32_precision for part in parts]
    for part in parts:
        part.fp32_precision = "ieee"
    try:
        yield
    finally:
        for part, precision in zip(parts, before, strict=True):
            part.fp32_precision = precision
