"""The backend in this process for a model of the PyTorch runtime."""

import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.cuda import Event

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

Result = TypeVar("Result")


class TorchBackend:
    """One thread runs the module, with all cores or the whole GPU. So a user's module need not be
    safe for threads, and the plans that cuDNN keeps for each thread are made once."""

    def __init__(
        self, model: Model, device: str = "cpu", fp16: bool = False, compiled: bool = False
    ) -> None:
        assert model.recipe is not None
        self._model, self._recipe, self._fp16 = model, model.recipe, fp16
        self._compiled, self._launcher = compiled, ThreadPoolExecutor(1)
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
        graph, tokens = Graph(tuple(layer.name for layer in layers)), np.array(sample.tokens)
        if self._compiled:  # kernels are tuned for the size of the first batch
            note("Compiling the model's blocks.")
            tokens = np.tile(tokens, (max(self.batch_tokens // 4 // tokens.size, 1), 1))
        found = self.run(graph, {INPUT: tokens})
        error = sample.error({name: each[: len(sample.tokens)] for name, each in found.items()})
        message = f"activations are off by up to {error:.1e} of a layer's largest"
        if error <= (HALF_TOLERANCE if self._fp16 else TOLERANCE):
            if self._device.type == "cuda":
                note(f"On this GPU, {message}.")
        elif self._fp16:
            raise UserError(f"In half precision, {message}. Leave out --fp16.")
        else:
            raise UserError(
                f"{self._model.name} is not the model that was exported: {message}. Its code or a "
                "library has changed. Export it again."
            )

    def run(self, graph: Graph, inputs: Arrays) -> Arrays:
        """The caller waits for the GPU, so the next batch is launched meanwhile."""
        with self._errors():
            results, copied = self._launcher.submit(self._launch, graph, inputs).result()
            if copied is not None:
                copied.synchronize()
        return graph.select({name: tensor.numpy() for name, tensor in results.items()}, inputs)

    def with_runner(self, work: Callable[[Runner], Result]) -> Result:
        """Do other work with the module, between batches."""
        with self._errors():
            return self._launcher.submit(_without_tf32()(work), self._runner).result()

    def packing_gain(self, graph: Graph) -> float:
        return 0

    def close(self) -> None:
        self._launcher.shutdown(wait=False, cancel_futures=True)
        self._runner.module = torch.nn.Identity()  # so that the weights are freed now
        if self._device.type == "cuda":
            torch.cuda.empty_cache()

    def _launch(self, graph: Graph, inputs: Arrays) -> tuple[dict[str, Tensor], Event | None]:
        """From a GPU, the results go to pinned memory, and are there once the event has passed."""
        # A size of 1 would be compiled again.
        compiled = self._compiled and min(inputs[INPUT].shape) > 1
        try:
            with _without_tf32():
                results = self._runner.run(graph, inputs, compiled)
        except torch.OutOfMemoryError as error:
            traceback.clear_frames(error.__traceback__)  # they hold the batch's tensors
            raise
        if self._device.type == "cpu":
            return results, None
        results = {name: tensor.to("cpu", non_blocking=True) for name, tensor in results.items()}
        copied = Event(blocking=True)
        copied.record(torch.cuda.current_stream(self._device))
        return results, copied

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


@contextmanager
def _without_tf32() -> Iterator[None]:
    """TF32 keeps 10 bits of the mantissa, too few for results that agree to 1e-4. Tensor Cores
    still serve half precision."""
    backends: Any = torch.backends
    parts = (backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn)
    before = [part.fp32_precision for part in parts]
    for part in parts:
        part.fp32_precision = "ieee"
    try:
        yield
    finally:
        for part, precision in zip(parts, before, strict=True):
            part.fp32_precision = precision
