"""Running shards on Ray.

Each shard is a plain task, so Ray itself runs it again if its worker or node is lost, and uses
nodes that join later. Workers get the model and the texts through Ray's object store.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, cast

import pyarrow as pa
import ray

from ... import __version__
from ...common import UserError
from ...common.errors import first_line
from ...common.progress import note
from ...serving.backend import Backend, BackendOptions
from ...serving.graphs import Graph
from ...serving.inference import Inference
from ...serving.model import Layer, Model
from ...serving.session import Arrays
from ..tasks import Task, is_cpu_only

RETRIES = 5  # a shard that has killed this many workers would only kill more
SHARDS_PER_WORKER = 2  # one running and one ready


class RayExecutor:
    def __init__(
        self, model: Model, layers: tuple[Layer, ...], options: BackendOptions, may_grow: bool
    ) -> None:
        self._resource = "GPU" if options.device == "cuda" else "CPU"
        self._setup = ray.put((model, layers, options, __version__))
        if not (workers := _count(self._resource)):
            if not may_grow:
                raise UserError("--device cuda cannot work: Ray finds no GPU on this machine.")
            note(
                f"The Ray cluster has no {self._resource} yet. Waiting for a node with one to join."
            )
        else:
            note(f"Running on Ray, with {workers} {self._resource}{'s' * (workers > 1)}.")

    def map(
        self, task: Task, shards: Iterable[pa.Table], at_once: int | None = None
    ) -> Iterator[pa.Table]:
        """A shard is submitted only as an earlier one is consumed, so a slow writer holds the
        workers back. A worker runs one at a time, whatever `at_once` is."""
        resource = "CPU" if is_cpu_only(task) else self._resource
        # Without max_calls=0, Ray ends a GPU worker, and its loaded model, after every task.
        remote = ray.remote(
            num_cpus=1, num_gpus=int(resource == "GPU"), max_calls=0, max_retries=RETRIES
        )(_run_shard)
        shared_task = ray.put(task)
        pending: deque[Any] = deque()
        try:
            for shard in shards:
                # In a list, Ray passes the reference and does not load the model for every task.
                pending.append(remote.remote([self._setup], shared_task, shard))
                while len(pending) > SHARDS_PER_WORKER * max(_count(resource), 1):
                    yield _result(pending.popleft())
            while pending:
                yield _result(pending.popleft())
        finally:
            for reference in pending if ray.is_initialized() else ():
                ray.cancel(reference)


def _count(resource: str) -> int:
    """How many CPUs or GPUs the cluster has now."""
    return int(ray.cluster_resources().get(resource, 0))


def _result(reference: Any) -> pa.Table:
    try:
        return ray.get(reference)
    except ray.exceptions.RayError as error:
        cause = error.cause if isinstance(error, ray.exceptions.RayTaskError) else error
        if isinstance(cause, UserError | OSError):
            raise UserError(f"On a Ray worker: {cause}") from None
        if "No module named 'unitgloss" in str(error):
            raise UserError(
                "Ray's workers lack unitgloss. Install it, or give a runtime_env."
            ) from None
        if cause is not error:
            raise
        raise UserError(
            f"Ray gave up on a shard: {first_line(error)} The same command resumes."
        ) from error


def _run_shard(setup: list[Any], task: Task, shard: pa.Table) -> pa.Table:
    return task((_tokenizing if is_cpu_only(task) else _inference)(*setup), shard)


@lru_cache(maxsize=1)
def _fetch(setup: Any) -> tuple[Model, tuple[Layer, ...], BackendOptions]:
    model, layers, options, drivers_version = ray.get(setup)
    if drivers_version != __version__:
        raise UserError(f"it has unitgloss {__version__}, and the driver has {drivers_version}.")
    return model, layers, options


class _NoBackend:
    concurrency = 1

    def run(self, graph: Graph, inputs: Arrays) -> Arrays:
        raise RuntimeError("A task that is marked `cpu_only` has tried to run the model.")


def _tokenizing(setup: Any) -> Inference:
    """The model with no backend, for a worker that may have no GPU."""
    return Inference(_fetch(setup)[0], cast(Backend, _NoBackend()))


@lru_cache(maxsize=1)
def _inference(setup: Any) -> Inference:
    """A worker process opens its backend once."""
    model, layers, options = _fetch(setup)
    backend = options.open(model, cores=1)
    if options.triton is None:  # the driver has checked the servers, and one may since have died
        backend.check(layers)
    return Inference(model, backend)
