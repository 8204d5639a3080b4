"""PyTorch's packed sequences, in a form that can be traced.

The texts of a batch have one length here, so packing them is only a reshape. PyTorch's own
functions cannot be traced, because the shapes of their results depend on the values of `lengths`.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import PackedSequence


def pack(values: Tensor, lengths: Tensor, batch_first: bool) -> tuple[Tensor, Tensor]:
    """Replaces torch._pack_padded_sequence: the data by step, and the batch size at each step."""
    by_step = values.transpose(0, 1) if batch_first else values
    return by_step.flatten(0, 1), lengths.new_full(by_step.shape[:1], by_step.size(1))


def unpack(
    data: Tensor, batch_sizes: Tensor, batch_first: bool, padding: float = 0, total: int = 0
) -> tuple[Tensor, Tensor]:
    """Replaces torch._pad_packed_sequence: the values, and each text's length."""
    steps = batch_sizes.size(0)
    by_step = data.unflatten(0, (steps, -1))
    if total and total != steps:
        by_step = F.pad(by_step, [0, 0] * (by_step.dim() - 1) + [0, total - steps], value=padding)
    lengths = batch_sizes.new_full(by_step.shape[1:2], steps)
    return by_step.transpose(0, 1) if batch_first else by_step, lengths


@contextmanager
def unpacked_recurrences() -> Iterator[None]:
    """Make recurrent layers run on the plain tensor inside any packed sequence."""
    with ExitStack() as patches:
        for kind in (nn.RNN, nn.GRU, nn.LSTM):
            patches.enter_context(patch.object(kind, "forward", _unpacking(kind.forward)))
        yield


def _unpacking(forward: Callable[..., Any]) -> Callable[..., Any]:
    def call(layer: nn.RNNBase, input: Any, hx: Any = None) -> Any:
        if not isinstance(input, PackedSequence):
            return forward(layer, input, hx)
        states, last = forward(layer, unpack(*input[:2], layer.batch_first)[0], hx)
        data, _ = pack(states, input.batch_sizes, layer.batch_first)
        return PackedSequence(data, *input[1:]), last

    return call
