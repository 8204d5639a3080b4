"""Hooks that hand over tensors while a module runs, and stop it after the last one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from typing import Any

from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence
from torch.utils._pytree import tree_leaves

from .recipe import Tap

Visit = Callable[[Tensor], None]
"""It may change the tensor in place. It must copy what it keeps, as the module may do so too."""


class _Finished(BaseException):
    """Not an Exception, so that a module's own handlers let it pass."""


@contextmanager
def tapped(module: nn.Module, visits: Sequence[tuple[Tap, Visit]], stop: bool) -> Iterator[None]:
    """Visit each tap in the one pass that the block makes. With `stop`, the last ends the block."""
    waiting = len(visits)

    def hook(tap: Tap, visit: Visit) -> Callable[..., None]:
        calls = count()

        def on_call(part: nn.Module, *values: Any) -> None:
            nonlocal waiting
            if next(calls) != tap.call:
                return
            for tensor in reals(values[-1])[:1]:
                packed = isinstance(part, nn.RNNBase) and isinstance(values[-1][0], PackedSequence)
                # Texts of one length are packed as [length * batch, units].
                visit(
                    tensor.unflatten(0, (len(values[-1][0].batch_sizes), -1)) if packed else tensor
                )
            waiting -= 1
            if stop and not waiting:
                raise _Finished

        return on_call

    with ExitStack() as hooks, suppress(_Finished):
        for tap, visit in visits:
            part = module.get_submodule(tap.path)
            before = tap.side == "input"
            register = part.register_forward_pre_hook if before else part.register_forward_hook
            hooks.enter_context(register(hook(tap, visit)))
        yield


def call_with(module: nn.Module, inputs: Mapping[str, Tensor]) -> Any:
    """Pass the first input by position, and the others by name.

    Inputs called `batch.0` and `batch.1` are one tuple, and `batch.input_ids` is in a dictionary.
    """
    parts = {name.partition(".")[2]: value for name, value in inputs.items() if "." in name}
    if parts:
        return module(tuple(parts.values()) if "0" in parts else parts)
    (_, first), *others = inputs.items()
    return module(first, **dict(others))


def reals(nested: Any) -> list[Tensor]:
    """The floating-point tensors in tuples, lists and mappings, in order."""
    leaves = tree_leaves(nested)
    return [leaf for leaf in leaves if isinstance(leaf, Tensor) and leaf.is_floating_point()]
