"""Pieces of a causal transformer's module, found by following a short text through it."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ...common.arrays import Floats
from ..model import BLOCK_LAYER, INPUT
from .backend import TorchBackend
from .runner import Runner
from .taps import reals, tapped

TOKENS = 3


class Call(NamedTuple):
    """Of a module that has no parts. Its tensors are flat."""

    module: nn.Module
    input: Tensor
    output: Tensor


class ModuleParts:
    def __init__(self, backend: TorchBackend) -> None:
        self._backend = backend
        self._layers, self._calls = backend.with_runner(_trace)
        self._residuals = [name for name in self._layers if name.startswith("residual")]

    def writer(self, layer: str) -> Callable[[Floats], Floats] | None:
        if layer not in self._layers:
            return None
        return np.copy if layer in self._residuals else self._applying(self._chain(layer))

    def read_out(self) -> Callable[[Floats], Floats] | None:
        """None if blocks normalise the stream itself, as no path then goes around them."""
        if not self._residuals:
            return None
        stream, chain = self._layers[self._residuals[-1]], self._chain(self._residuals[-1])
        if any(stream.equal(x.output) and not stream.equal(x.input) for x in self._calls):
            return None
        head = self._backend.with_runner(_head)
        return self._applying(chain) if head in chain[-1:] else None

    def _chain(self, layer: str) -> list[nn.Module]:
        """The modules that take the layer's tensor, or what the one before made of it. So the
        chain ends at a sum with the residual stream."""
        tensor, chain = self._layers[layer], []
        for call in self._calls:
            if tensor.equal(call.input) and not tensor.equal(call.output):
                tensor = call.output
                chain.append(call.module)
        return chain

    def _applying(self, chain: Sequence[nn.Module]) -> Callable[[Floats], Floats]:
        @torch.inference_mode()
        def apply(runner: Runner, values: Floats) -> Floats:
            tensor = torch.tensor(values, dtype=runner.dtype, device=runner.device)
            return np.asarray(nn.Sequential(*chain)(tensor).float().cpu())

        return lambda values: self._backend.with_runner(partial(apply, values=values))


def _head(runner: Runner) -> nn.Module | None:
    transformer: Any = runner.module
    return transformer.get_output_embeddings()


@torch.inference_mode()
def _trace(runner: Runner) -> tuple[dict[str, Tensor], list[Call]]:
    """Each block's layers, and every call in order."""
    model, layers, calls = runner.model, dict[str, Tensor](), list[Call]()
    assert model.recipe is not None

    def keep(name: str, tensor: Tensor) -> None:
        layers[name] = tensor.flatten().clone()

    def record(module: nn.Module, *values: Any) -> None:
        if all(firsts := [reals(each)[:1] for each in values]):
            calls.append(Call(module, *(tensor.flatten().clone() for [tensor] in firsts)))

    readings = model.recipe.readings
    visits = [
        (x.tap, partial(keep, name)) for name, x in readings.items() if BLOCK_LAYER.fullmatch(name)
    ]
    tokens = np.arange(1, 1 + min(max(TOKENS, model.min_length), model.max_length))[None]
    with ExitStack() as hooks, tapped(runner.module, visits, stop=False):
        for path, part in runner.module.named_modules():
            parts = {name for name, _ in part.named_children()} - {"parametrizations"}
            if not parts and ".parametrizations" not in path:
                hooks.enter_context(part.register_forward_hook(record))
        runner.forward(runner.batch({INPUT: tokens}))
    return layers, calls
