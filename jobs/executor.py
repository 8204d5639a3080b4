"""Where shards run."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

import pyarrow as pa

from ..common.threads import cores, map_ahead
from ..serving.inference import Inference

Task = Callable[[Inference, pa.Table], pa.Table]
"""A pure function from a shard to its rows."""


class Executor(Protocol):
    def map(self, task: Task, shards: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """Each shard's rows, in order. Shards are taken only a little ahead of the consumer."""

    def close(self) -> None: ...


class LocalExecutor:
    """Runs shards on threads, while the caller's thread reads the next and writes the last."""

    def __init__(self, inference: Inference) -> None:
        self._inference = inference

    def map(self, task: Task, shards: Iterable[pa.Table]) -> Iterator[pa.Table]:
        # At least two, so that one shard is tokenized while another is in the model.
        return map_ahead(lambda shard: task(self._inference, shard), shards, max(cores(), 2))

    def close(self) -> None:
        self._inference.close()
