"""Replacements for PyTorch functions that would freeze a size or hide a layer when traced."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from .packed_sequences import pack, unpack

# ONNX's operator, and where PyTorch keeps each of that operator's gates.
RECURRENCES: dict[Any, tuple[str, tuple[int, ...]]] = {
    torch.lstm: ("LSTM", (0, 3, 1, 2)),
    torch.gru: ("GRU", (1, 0, 2)),
    torch.rnn_tanh: ("RNN", (0,)),
    torch.rnn_relu: ("RNN", (0,)),
}
POOLS: dict[Any, tuple[int, Callable[..., Tensor]]] = {
    F.max_pool1d: (1, torch.amax),
    F.max_pool2d: (2, torch.amax),
    F.avg_pool1d: (1, torch.mean),
    F.avg_pool2d: (2, torch.mean),
}
PACKING: dict[Any, Callable[..., Any]] = {
    torch._pack_padded_sequence: pack,
    torch._pad_packed_sequence: unpack,
}
IN_PLACE = {
    **dict.fromkeys((torch.relu_, Tensor.relu_), torch.relu),
    **dict.fromkeys((torch.tanh_, Tensor.tanh_), torch.tanh),
    **dict.fromkeys((torch.sigmoid_, Tensor.sigmoid_), torch.sigmoid),
}


class Substitutes(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in RECURRENCES:
            return _recur(func, *args)
        if func in PACKING:
            return PACKING[func](*args)
        if func in POOLS and (axes := _pooled_whole(func, *args, **kwargs)):
            return POOLS[func][1](args[0], axes, keepdim=True)
        if func is F.max_pool1d:  # it traces for any length only if it also returns indices
            return func(*args, **kwargs | {"return_indices": True})[0]
        if func is F.adaptive_max_pool1d and args[1] == 1:  # as one operator, to swap with a ReLU
            return args[0].amax(-1, keepdim=True)
        if func in (torch.squeeze, Tensor.squeeze) and len(args) + len(kwargs) == 1:
            return func(args[0], [axis for axis, size in enumerate(args[0].shape) if size == 1])
        # Done in place on a view, an activation would be traced as a scatter.
        if func in IN_PLACE and args[0]._is_view():
            return IN_PLACE[func](*args)
        if kwargs.get("inplace") and args[0]._is_view():
            return func(*args, **kwargs | {"inplace": False})
        return func(*args, **kwargs)


def _pooled_whole(func: Any, _values: Tensor, kernel_size: Any, *_: Any, **__: Any) -> list[int]:
    """The axes of a window that is as long as the text. Empty for a window of constant size."""
    rank = POOLS[func][0]
    sizes = kernel_size if isinstance(kernel_size, Sequence) else [kernel_size] * rank
    if all(isinstance(size, int) for size in sizes):
        return []
    return [axis - rank for axis, size in enumerate(sizes) if not _is_one(size)]


def _is_one(size: int | torch.SymInt) -> bool:
    return isinstance(size, int) and size == 1


def _recur(
    func: Any,
    states: Tensor,
    first: Tensor | Sequence[Tensor],
    weights: Sequence[Tensor],
    biased: bool,
    depth: int,
    _dropout: float,
    _training: bool,
    bidirectional: bool,
    batch_first: bool,
) -> tuple[Tensor, ...]:
    """An ONNX operator for each layer. PyTorch's exporter would unroll the loop."""
    operator, gates = RECURRENCES[func]
    directions, per_direction = 1 + bidirectional, 4 if biased else 2
    if len(weights) != depth * directions * per_direction:
        raise NotImplementedError("ONNX has no LSTM with proj_size")
    firsts = [first] if isinstance(first, Tensor) else first
    hidden = weights[1].shape[1]
    attributes: dict[str, Any] = {"hidden_size": hidden}
    attributes["direction"] = "bidirectional" if bidirectional else "forward"
    if func is torch.gru:
        attributes["linear_before_reset"] = 1
    if func is torch.rnn_relu:
        attributes["activations"] = ["Relu"] * directions

    def stacked(own: slice, kind: int) -> Tensor:
        each = (weight.unflatten(0, (-1, hidden)) for weight in weights[kind::per_direction][own])
        return torch.stack([weight[list(gates)].flatten(0, 1) for weight in each])

    states = states.transpose(0, 1) if batch_first else states
    length, batch = states.shape[:2]
    lasts = []
    for layer in range(depth):
        own = slice(layer * directions, (layer + 1) * directions)
        weight = partial(stacked, own)
        bias = torch.cat([weight(2), weight(3)], dim=1) if biased else None
        states, *last = torch.onnx.ops.symbolic_multi_out(
            operator,
            [states, weight(0), weight(1), bias, None, *(state[own] for state in firsts)],
            attributes,
            dtypes=[states.dtype] * (1 + len(firsts)),
            shapes=[
                (length, directions, batch, hidden),
                *[(directions, batch, hidden)] * len(firsts),
            ],
        )
        states = states.transpose(1, 2).flatten(2)
        lasts.append(last)
    states = states.transpose(0, 1) if batch_first else states
    return states, *map(torch.cat, zip(*lasts, strict=True))
