"""Where a user's convolution ends: after the norm and the activation that follow it."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ...common.progress import note
from ...serving.pytorch.recipe import Reading, Tap
from ...serving.pytorch.taps import reals

# The files of torch.nn.modules that hold what may be a part of a convolution's layer.
FOLLOWERS = {"activation", "batchnorm", "dropout", "instancenorm", "normalization"}
NOT_FOLLOWERS = (nn.MultiheadAttention, nn.Softmax, nn.LogSoftmax)
ACTIVATIONS = {
    *("relu", "relu6", "leaky_relu", "prelu", "elu", "selu", "celu", "gelu", "silu", "mish"),
    *("tanh", "sigmoid", "softplus", "hardtanh", "hardswish", "glu"),
}

Values = tuple[int, int, int]  # the same for a tensor and its views, until one of them is changed


def follow_convolutions(
    module: nn.Module, taps: Mapping[str, Tap], run: Callable[[], object]
) -> dict[str, Reading]:
    """`run` makes one pass. Hooks see only modules, so of the functions only ReLU is followed."""
    flow = _Flow()
    with ExitStack() as hooks, flow:
        for path, part in module.named_modules():
            kind = type(part).__module__.removeprefix("torch.nn.modules.")
            if kind in FOLLOWERS and not isinstance(part, NOT_FOLLOWERS):
                hooks.enter_context(part.register_forward_pre_hook(partial(flow.enter, path)))
            hooks.enter_context(part.register_forward_hook(partial(flow.leave, path)))
        run()
    return {
        layer: Reading(tap) if _is_recurrent(module, tap) else flow.end_of(layer, tap)
        for layer, tap in taps.items()
    }


class _Flow(torch.overrides.TorchFunctionMode):
    """What each call of a module gave, and which calls took that."""

    def __init__(self) -> None:
        self._calls = Counter[str]()
        self._given: dict[Tap, Values] = {}
        self._taken: list[tuple[Values, Tap | str]] = []  # by a module, or by a function
        self._pooled: dict[Values, Values] = {}  # what each result of max pooling came from
        self._alive: list[Tensor] = []  # so that no address is used twice

    def enter(self, path: str, _: nn.Module, arguments: Any) -> None:
        for tensor in reals(arguments)[:1]:
            self._taken.append((self._values(tensor), Tap(path, call=self._calls[path])))

    def leave(self, path: str, _: nn.Module, __: Any, output: Any) -> None:
        for tensor in reals(output)[:1]:
            self._given[Tap(path, call=self._calls[path])] = self._values(tensor)
        self._calls[path] += 1

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "").rstrip("_")
        if args and name in ACTIVATIONS:
            self._taken.append((values := self._values(args[0]), name))
            if values in self._pooled:
                self._taken.append((self._pooled[values], f"{name} after pooling"))
        result = func(*args, **kwargs or {})
        if args and name in ("max_pool1d", "max_pool2d"):
            self._pooled[self._values(result)] = self._values(args[0])
        return result

    def end_of(self, layer: str, tap: Tap) -> Reading:
        for values, taker in self._taken:
            if values != self._given.get(tap):
                continue
            if isinstance(taker, Tap):
                tap = taker
            elif taker == "relu":
                return Reading(tap, relu=True)
            else:
                note(
                    f"Warning: {layer} is read before its {taker}. On the PyTorch runtime, a layer "
                    "includes only modules and ReLU, and nothing after pooling."
                )
                break
        return Reading(tap)

    def _values(self, tensor: Tensor) -> Values:
        self._alive.append(tensor)
        return tensor.untyped_storage().data_ptr(), tensor.numel(), tensor._version


def _is_recurrent(module: nn.Module, tap: Tap) -> bool:
    return isinstance(module.get_submodule(tap.path), nn.RNNBase)
