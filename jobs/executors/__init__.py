"""Where shards run."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Protocol

import pyarrow as pa

from ...common.errors import require_extra
from ...common.threads import cores, map_ahead
from ...serving.backend import BackendOptions
from ...serving.inference import Inference, open_inference
from ...serving.model import Layer, Model
from ..tasks import Task
from .ray_cluster import connected


class Executor(Protocol):
    def map(
        self, task: Task, shards: Iterable[pa.Table], at_once: int | None = None
    ) -> Iterator[pa.Table]:
        """Each shard's rows, in order. Shards are taken only a little ahead of the consumer.

        For a task that takes much memory, one process has at most `at_once` shards in hand.
        """


class LocalExecutor:
    """Runs shards on threads, while the caller's thread reads the next and writes the last."""

    def __init__(self, inference: Inference) -> None:
        self._inference = inference

    def map(
        self, task: Task, shards: Iterable[pa.Table], at_once: int | None = None
    ) -> Iterator[pa.Table]:
        # At least two, so that one shard is tokenized while another is in the model.
        threads, run = max(cores(), 2), partial(task, self._inference)
        if at_once is None:
            return map_ahead(run, shards, threads)
        return map_ahead(run, shards, min(threads, at_once), spare=int(at_once > threads))


@contextmanager
def open_executor(
    model: Model, layers: tuple[Layer, ...], options: BackendOptions, ray: str | None
) -> Iterator[Executor]:
    """An executor whose backend has been checked: here, or on the Ray cluster `ray`."""
    layers = tuple(each for layer in layers for each in layer.computed_from)
    if ray is None:
        with open_inference(model, layers, options) as inference:
            yield LocalExecutor(inference)
        return

    require_extra("ray", "--ray")
    if options.triton is not None:  # before a cluster is joined, so that a mistake shows at once
        with closing(options.open(model, cores())) as backend:
            backend.check(layers)
    with connected(ray):
        from .ray_executor import RayExecutor

        yield RayExecutor(model, layers, options, may_grow=ray != "local")
