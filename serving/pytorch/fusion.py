"""Compiling the parts of a module that no hook looks into.

A hook inside compiled code would break it up, or be missed. The blocks of a stack are alike, so
one compilation serves them all, for every shape of batch.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import torch
from torch import nn
from torch.fx.experimental import _config as shapes


@contextmanager
def fused(module: nn.Module, tapped: Collection[str]) -> Iterator[None]:
    """Inside the block, these parts run compiled. Hooks on a part itself still run."""
    parts = [part for part in _parts(module, "", tapped) if "forward" not in vars(part)]
    for part in parts:
        part.forward = partial(_compiled(type(part).forward), part)
    try:
        # Or two sizes that happen to be equal in the first batch would have to stay so.
        with shapes.patch(use_duck_shape=False):  # type: ignore[attr-defined]
            yield
    finally:
        for part in parts:
            vars(part).pop("forward", None)


def _parts(
    module: nn.Module, prefix: str, tapped: Collection[str], in_stack: bool = False
) -> Iterator[nn.Module]:
    """The largest members of stacks, or parts of those, that have no tapped module inside.

    PyTorch's own layers are one kernel each already.
    """
    in_stack = in_stack or isinstance(module, nn.ModuleList)
    for name, part in module.named_children():
        inside = f"{prefix}{name}."
        is_own = not type(part).__module__.startswith("torch.")
        if in_stack and is_own and not any(path.startswith(inside) for path in tapped):
            yield part
        else:
            yield from _parts(part, inside, tapped, in_stack)


@cache
def _compiled(forward: Callable[..., Any]) -> Callable[..., Any]:
    return torch.compile(forward, dynamic=True)
