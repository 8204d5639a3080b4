"""Running a part of a graph on random tokens, to learn its tensors' shapes and types."""

import bisect
from collections.abc import Callable, Iterable

import numpy as np
import onnx

from ...serving.graphs.edits import keep_outputs
from ...serving.session import RUNTIME_ERRORS, Arrays, Session
from .inputs import Feed

BATCH = 2  # a batch of one would hide its axis


class Part:
    """The part of a graph that computes some of its tensors. It ignores inputs it does not read."""

    def __init__(self, graph: onnx.ModelProto, tensors: Iterable[str]) -> None:
        part = keep_outputs(graph, tensors)
        self._inputs = [value.name for value in part.graph.input]
        self._session = Session(part.SerializeToString(), optimise=False)

    def __call__(self, inputs: Arrays) -> Arrays:
        outputs = self._session({name: inputs[name] for name in self._inputs})
        return {name: value for name, value in outputs.items() if isinstance(value, np.ndarray)}


class Inspector(Part):
    """Runs a part of a graph on random texts, and remembers the shapes that it gave."""

    def __init__(self, graph: onnx.ModelProto, tensors: Iterable[str], feed: Feed) -> None:
        super().__init__(graph, tensors)
        self.feed = feed
        self.dtypes: dict[str, np.dtype[np.generic]] = {}
        self._shapes: dict[tuple[int, int], dict[str, tuple[int, ...]]] = {}

    def shapes(self, length: int, batch: int = BATCH) -> dict[str, tuple[int, ...]]:
        if (batch, length) not in self._shapes:
            values = self(self.feed.sample(batch, length))
            self._shapes[batch, length] = {name: value.shape for name, value in values.items()}
            self.dtypes = {name: value.dtype for name, value in values.items()}
        return self._shapes[batch, length]

    def takes(self, length: int, batch: int = BATCH) -> bool:
        """Whether texts of this length leave no tensor empty."""
        try:
            return all(map(all, self.shapes(length, batch).values()))
        except RUNTIME_ERRORS:
            return False


def least(first: int, last: int, holds: Callable[[int], bool]) -> int:
    """The first length from which `holds` is true, or last + 1 if there is none.

    Short lengths are tried first, as they are quick to run.
    """
    lengths, stop = range(first, last + 1), 1
    while stop < len(lengths) and not holds(lengths[stop - 1]):
        stop *= 2
    return first + bisect.bisect_left(
        lengths[:stop], True, lo=min(stop // 2, len(lengths)), key=holds
    )
