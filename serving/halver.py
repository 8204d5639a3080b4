"""Running a batch in halves when it does not fit in memory, on any backend."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ..common import UserError
from ..common.progress import note
from .backend import Backend
from .graphs import Graph
from .memory import OutOfMemory
from .model import INPUT
from .session import Arrays


class Halver:
    """Once a batch has run out of memory, none of over half its size is tried on that graph."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._too_large: dict[Graph, int] = {}  # in tokens

    def parts(self, graph: Graph, inputs: Arrays, first: int = 0) -> Iterator[tuple[slice, Arrays]]:
        """A batch's rows and their outputs: all at once, or else in halves, and halves of those."""
        lead = inputs[INPUT] if INPUT in inputs else max(inputs.values(), key=np.size)
        rows, size = len(lead), math.prod(lead.shape[:2])
        if rows == 1 or 2 * size <= self._too_large.get(graph, math.inf):
            try:
                yield slice(first, first + rows), self._backend.run(graph, inputs)
                return
            except OutOfMemory as error:
                if rows == 1:
                    raise UserError(
                        f"{error} Even one row of {size:,} tokens does not fit. "
                        "Free some memory, or choose fewer --layers."
                    ) from error
                if not self._too_large:
                    note(f"{error} Going on with smaller batches.")
                self._too_large[graph] = min(size, self._too_large.get(graph, size))
        # Outside the handler, whose traceback keeps the failed batch's tensors alive.
        for start, stop in pairwise((0, rows // 2, rows)):
            half = {name: value[start:stop] for name, value in inputs.items()}
            yield from self.parts(graph, half, first + start)
