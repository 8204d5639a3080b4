"""Running a PyTorch module with hooks that collect its layers."""

import traceback
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pad_packed_sequence
from torch.utils._pytree import tree_map

from ....common.errors import first_line
from ....serving.model import LOGITS, LOSS, TARGET
from ....serving.pytorch.recipe import Tap
from ....serving.pytorch.taps import call_with, reals
from ....serving.session import Arrays
from ..source import REPEAT

_NOT_THE_USERS = (Path(torch.__file__).parent, Path(__file__).parent)


@dataclass
class Pass:
    """One call of a module. One that fails part of the way still has the layers before."""

    layers: dict[str, Tensor] = field(default_factory=dict)
    outputs: dict[str, Tensor] = field(
        default_factory=dict
    )  # the results that have no position axis
    loose_ends: list[Tensor] = field(default_factory=list)  # kept: a layer may end in them
    failure: str | None = None
    steps: int | None = None  # how many operations ran before the failure
    failed_in_a_norm: bool = False  # a norm over positions fixes the length of the layers too

    def got_past(self, layers: Collection[str]) -> bool:
        """Whether the call succeeded, or failed only after it had computed these layers."""
        reached = {*self.layers, *(name.partition(REPEAT)[0] for name in self.layers)}
        past = bool(reached) and reached >= set(layers) and not self.failed_in_a_norm
        return self.failure is None or past

    def has_the_layers_of(self, other: "Pass") -> bool:
        """A module that loops until the text is short has fewer layers on a shorter text."""
        return self.got_past(other.layers) and self.layers.keys() == other.layers.keys()


@dataclass(frozen=True)
class Hooks:
    """A module, and the submodules whose outputs are its layers.

    A layer with an entry in `taps` is read from the side and the call that the entry gives.
    """

    module: nn.Module
    layers: Mapping[str, nn.Module]
    taps: Mapping[str, Tap] = field(default_factory=dict)

    def evaluate(self, inputs: Arrays) -> Pass:
        with torch.no_grad(), evaluating(self.module):
            return self.run({name: torch.from_numpy(value) for name, value in inputs.items()})

    def run(self, inputs: dict[str, Tensor], steps: int | None = None) -> Pass:
        """Call the module and collect its layers. It is stopped after `steps` operations."""
        calls: dict[str, list[Tensor]] = defaultdict(list)

        first = next(iter(inputs.values()))

        def keep(name: str, layer: nn.Module, *call: Any) -> Any:
            values = call[-1]  # a pre-hook's inputs, or a hook's output
            if isinstance(layer, nn.RNNBase) and isinstance(values[0], PackedSequence):
                values = pad_packed_sequence(values[0], layer.batch_first)[0]
            for value in reals(values)[:1]:
                if value.dim() > 2:
                    calls[name].append(value.clone())  # a later ReLU may work in place
                elif name in self.taps:
                    # The model goes on from the unflattened tensor, so that it can be ablated.
                    by_text = value.reshape(*first.shape, -1)
                    calls[name].append(by_text.clone())
                    return _replaced(values, value, by_text.flatten(0, 1))
            return None

        result, watch = Pass(), _Watch(steps)
        try:
            with ExitStack() as stack, watch:
                for name, layer in self.layers.items():
                    reads_input = name in self.taps and self.taps[name].side == "input"
                    add = (
                        layer.register_forward_pre_hook
                        if reads_input
                        else layer.register_forward_hook
                    )
                    stack.enter_context(add(partial(keep, name)))
                output = call_with(self.module, inputs)
        except Exception as error:  # the user's code may raise anything
            result.loose_ends, result.steps = list(watch.unread.values()), watch.steps
            result.failure, result.failed_in_a_norm = self._describe(error)
        else:
            values = reals(output.get(LOGITS, output) if isinstance(output, Mapping) else output)
            result.loose_ends = [value for value in values if value.dim() > 2]
            result.outputs = {LOSS: output} if TARGET in inputs else _by_text(values)
        for name, values in calls.items():
            if name not in self.taps:
                result.layers |= zip(numbered(name, len(values)), values, strict=True)
            elif self.taps[name].call < len(values):
                result.layers[name] = values[self.taps[name].call]
        return result

    def _describe(self, error: Exception) -> tuple[str, bool]:
        """The module and line at which an error arose, and whether that was in a layer norm."""
        paths = {id(module): path for path, module in self.module.named_modules()}
        path = line = ""
        lines = traceback.extract_tb(error.__traceback__)
        for (frame, _), summary in zip(traceback.walk_tb(error.__traceback__), lines, strict=True):
            path = paths.get(id(frame.f_locals.get("self")), path)
            if summary.line and not any(map(Path(summary.filename).is_relative_to, _NOT_THE_USERS)):
                line = f", at `{summary.line:.100}`"
        description = f"in {path or type(self.module).__name__}{line}: {first_line(error):.200}"
        return description, any(summary.name == "layer_norm" for summary in lines)


def numbered(name: str, count: int) -> list[str]:
    return [name] if count == 1 else [f"{name}{REPEAT}{index}" for index in range(count)]


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    modes = {each: each.training for each in module.modules()}
    module.eval()
    try:
        yield
    finally:
        for each, training in modes.items():
            each.training = training


class _Watch(torch.overrides.TorchFunctionMode):
    """Counts tensor operations, and tracks the results that no later operation has read."""

    def __init__(self, limit: int | None) -> None:
        self.limit, self.steps = limit, 0
        self.unread: dict[int, Tensor] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (Tensor.clone, Tensor.dim, Tensor.is_floating_point):  # as our hooks do
            return func(*args, **kwargs or {})
        if self.steps == self.limit:
            raise RuntimeError("it was stopped")
        result = func(*args, **kwargs or {})
        if made := reals(result):
            self.steps += 1
            for read in reals((args, kwargs)):
                self.unread.pop(id(read), None)
            self.unread |= {id(tensor): tensor for tensor in made}
        return result


def _by_text(values: list[Tensor]) -> dict[str, Tensor]:
    """The outputs that have no positions, as [batch, scores]. A [batch] becomes [batch, 1]."""
    return {
        f"output{index}": value if value.dim() == 2 else value.reshape(-1, 1)
        for index, value in enumerate(values)
        if value.dim() <= 2
    }


def _replaced(nested: Any, old: Tensor, new: Tensor) -> Any:
    return tree_map(lambda leaf: new if leaf is old else leaf, nested)
