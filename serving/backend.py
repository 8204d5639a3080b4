"""What runs a model's graphs."""

from typing import Any, Protocol

from numpy.typing import NDArray

from .graphs import Graph

Arrays = dict[str, NDArray[Any]]  # by name, each with the batch as its first axis


class Backend(Protocol):
    concurrency: int  # how many calls of `run` at once keep it busy
    batch_tokens: int  # the size of batch that suits it

    def run(self, graph: Graph, inputs: Arrays) -> Arrays:
        """Compute the graph's outputs. Several threads call this at once."""

    def close(self) -> None: ...
