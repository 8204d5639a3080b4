"""What a graph's tensors look like, learnt by running it."""

import bisect
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from ..serving.graphs.editing import keep_outputs
from ..serving.model import INPUT, TARGET
from ..serving.session import RUNTIME_ERRORS, Arrays, Session

BATCH = 3


@dataclass(frozen=True)
class Shape:
    """A tensor's shape at two lengths of text that are `step` tokens apart."""

    shorter: tuple[int, ...]
    longer: tuple[int, ...]
    step: int
    dtype: np.dtype[Any]

    @property
    def batched(self) -> bool:
        return self.shorter[:1] == self.longer[:1] == (BATCH,)

    @property
    def position_axes(self) -> list[int]:
        return [axis for axis, size in enumerate(self.longer) if size != self.shorter[axis]]

    @property
    def channel_axis(self) -> int | None:
        """The first axis after the batch's that has a fixed size, above 1 if any has."""
        fixed = [axis for axis in range(1, len(self.longer)) if axis not in self.position_axes]
        return max(fixed, key=lambda axis: self.longer[axis] > 1, default=None)

    @property
    def units(self) -> int:
        return 0 if self.channel_axis is None else self.longer[self.channel_axis]

    @property
    def stride(self) -> int:
        grown = max(longer - self.shorter[axis] for axis, longer in enumerate(self.longer))
        return max(round(self.step / max(grown, 1)), 1)


class Probe:
    """Runs the part of a graph that computes some of its tensors."""

    def __init__(self, graph: onnx.ModelProto, tensors: Iterable[str], token: int) -> None:
        part = keep_outputs(graph, tensors)
        self._session = Session(part.SerializeToString(), optimise=False)
        self._takes_target = TARGET in (value.name for value in part.graph.input)
        self._token = token

    def shapes(self, max_length: int) -> dict[str, Shape]:
        step = 1 << max(max_length // 2, 1).bit_length() - 1  # a multiple of any likely stride
        shorter, longer = self._run(max_length - step), self._run(max_length)
        return {
            name: Shape(shorter[name].shape, value.shape, step, value.dtype)
            for name, value in longer.items()
        }

    def min_length(self, max_length: int) -> int:
        """The fewest tokens that give every tensor a position."""
        return 1 + bisect.bisect_left(range(1, max_length), True, key=self._works)

    def _works(self, length: int) -> bool:
        try:
            return all(value.size for value in self._run(length).values())
        except RUNTIME_ERRORS:
            return False

    def _run(self, length: int) -> Arrays:
        target = {TARGET: np.ones((BATCH, 1), np.int64)} if self._takes_target else {}
        return self._session({INPUT: np.full((BATCH, length), self._token, np.int64), **target})
