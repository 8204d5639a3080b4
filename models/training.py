"""What the training of every architecture shares, around the loop in training_loop.py."""

from pathlib import Path

import numpy as np
import torch

from ..common import UserError
from ..common.arrays import Integers
from ..common.errors import first_line
from ..common.files import PathLike
from ..text.tokenizers import PADDING, Tokens
from .checkpoint import DESCRIPTION, WEIGHTS
from .training_loop import STATE_FILE


def require_trainable(out: PathLike, device: str) -> None:
    require_device(device, "train")
    finished = any(Path(out, name).exists() for name in (WEIGHTS, DESCRIPTION))
    if Path(out).is_file() or (finished and not Path(out, STATE_FILE).exists()):
        raise UserError(f"{out} is a file, or holds a finished checkpoint. Choose another --out.")


def require_device(device: str, verb: str) -> None:
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"Cannot {verb} on --device {device}: {first_line(error)}") from error


def hold_out(count: int, share: float, seed: int) -> tuple[Integers, Integers]:
    """The indices that remain, and a random `share` of them (at least one) that is held out."""
    order = np.random.default_rng(seed).permutation(count)
    held = min(max(round(share * count), 1), count - 1)
    return order[held:], order[:held]


class Padder:
    """Gives any of the texts as [batch, length], padded to the longest or to `shortest`."""

    def __init__(self, tokens: Tokens, device: str, shortest: int = 1) -> None:
        self._tokens, self._starts = tokens, tokens.starts
        self._device, self._shortest = device, shortest

    def __call__(self, texts: Integers) -> torch.Tensor:
        lengths = self._tokens.lengths[texts, None]
        positions = np.arange(max(lengths.max(), self._shortest))
        ids = self._tokens.ids.take(self._starts[texts, None] + positions, mode="clip")
        return torch.as_tensor(np.where(positions < lengths, ids, PADDING), device=self._device)
