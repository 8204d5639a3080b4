"""A batch of texts on a device, as a module's arguments."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..graphs import LENGTHS
from ..model import INPUT, TARGET, Model
from ..session import Arrays


class Batch:
    """Each text is between its special tokens, and any padding follows them."""

    def __init__(
        self, model: Model, inputs: Arrays, device: torch.device, dtype: torch.dtype
    ) -> None:
        assert model.recipe is not None
        self._recipe, self._tokenizer = model.recipe, model.tokenizer
        self._inputs, self._device, self._dtype = inputs, device, dtype
        prefix, suffix = model.tokenizer.prefix, model.tokenizer.suffix

        tokens = inputs[INPUT]
        self.size, self.length = tokens.shape
        self.lengths = inputs.get(LENGTHS, np.full(self.size, self.length))
        self.ragged = bool((self.lengths < self.length).any())
        self.width = self._recipe.width or len(prefix) + self.length + len(suffix)
        self.framed = bool(self._recipe.width or prefix or suffix)

        ids = np.full((self.size, self.width), model.tokenizer.padding, np.int64)
        ids[:, : len(prefix)] = prefix
        ids[:, len(prefix) : len(prefix) + self.length] = tokens
        ends = len(prefix) + self.lengths[:, None]
        np.put_along_axis(ids, ends + np.arange(len(suffix)), np.array(suffix, np.int64), axis=1)
        self._ids, self._ends = self.send(ids), ends + len(suffix)

    def send(self, values: NDArray[Any]) -> Tensor:
        """From pinned memory, a copy does not wait for the batch that the GPU is working on."""
        tensor = torch.from_numpy(np.array(values, order="C"))
        if self._device.type == "cpu":
            return tensor
        return tensor.pin_memory().to(self._device, non_blocking=True)

    def arguments(self) -> dict[str, Tensor]:
        arguments = {}
        for each in self._recipe.arguments:
            value = self._value(each.role)
            if each.one_hot is not None:
                axis, size = each.one_hot
                ids = self._tokenizer.size - size + torch.arange(size, device=self._device)
                value = value.unsqueeze(axis) == (ids[:, None] if axis == 1 else ids)
            dtype = {"int64": torch.int64, "bool": torch.bool}.get(each.dtype, self._dtype)
            arguments[each.name] = value.to(dtype)
        if self.ragged and self._recipe.padding == "masked":
            arguments["attention_mask"] = self._value("mask").long()
        return arguments

    def _value(self, role: str) -> Tensor:
        if role == "ids":
            return self._ids
        if role == TARGET:  # a translator takes one even when it stops in its encoder
            return self.send(self._inputs.get(TARGET, np.ones((self.size, 1), np.int64)))
        if role == "lengths":  # on the CPU, where pack_padded_sequence wants them
            return torch.from_numpy(self._ends[:, 0])
        positions = np.broadcast_to(np.arange(self.width), (self.size, self.width))
        values = {"mask": positions < self._ends, "types": 0 * positions, "positions": positions}
        return self.send(values[role])
