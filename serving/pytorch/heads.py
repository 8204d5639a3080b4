"""A classifier's logits, whatever form its module returns them in."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from ..model import LOGITS
from .taps import reals

SQUASHING = {"softmax", "log_softmax", "sigmoid"}


def class_scores(forward: Callable[[], Any]) -> Tensor:
    """[batch, classes]: the one output that is not by position, before any softmax or sigmoid."""
    with _Squashes() as squashes:
        output = forward()
    values = reals(output.get(LOGITS, output) if isinstance(output, Mapping) else output)
    by_text = [value for value in values if value.dim() <= 2]
    if len(by_text) != 1:
        raise ValueError(f"it returns {len(by_text)} tensors with a row for each text, and not one")
    [scores] = by_text
    if squashes.last is not None:
        before, after = squashes.last
        if after.data_ptr() == scores.data_ptr() and after.numel() == scores.numel():
            scores = before.reshape(scores.shape)
    return scores if scores.dim() == 2 else scores.reshape(-1, 1)


class _Squashes(torch.overrides.TorchFunctionMode):
    """Remembers what the last softmax or sigmoid took and gave."""

    last: tuple[Tensor, Tensor] | None = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if args and getattr(func, "__name__", None) in SQUASHING:
            self.last = args[0], result
        return result
