"""The backend in this process: ONNX Runtime."""

import threading

import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as _state

from ..common import UserError
from ..common.errors import first_line
from ..common.threads import cores
from .backend import Arrays
from .graphs import Graph
from .model import Model

RUNTIME_ERRORS = (
    _state.Fail,
    _state.InvalidArgument,
    _state.InvalidGraph,
    _state.InvalidProtobuf,
    _state.NotImplemented,
    _state.RuntimeException,
)


class Session:
    """One graph in ONNX Runtime. A call uses one core, and calls may overlap."""

    def __init__(self, graph: bytes, optimise: bool = True) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for every batch shape
        options.log_severity_level = 4  # errors are raised, and need not be printed too
        if not optimise:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._outputs = [output.name for output in self._session.get_outputs()]

    def __call__(self, inputs: Arrays) -> Arrays:
        return dict(zip(self._outputs, self._session.run(None, inputs), strict=True))


class EmbeddedBackend:
    """Each core runs a small batch of its own: no core waits, and a batch stays in its cache."""

    batch_tokens = 2048

    def __init__(self, model: Model, threads: int | None = None) -> None:
        self.concurrency = threads or cores()
        self._model = model
        self._sessions: dict[Graph, Session] = {}
        self._lock = threading.Lock()

    def run(self, graph: Graph, inputs: Arrays) -> Arrays:
        try:
            with self._lock:
                if graph not in self._sessions:
                    self._sessions[graph] = Session(graph.derive(self._model).SerializeToString())
                session = self._sessions[graph]
            return session(inputs)
        except RUNTIME_ERRORS as error:
            raise UserError(f"{self._model.name} failed: {first_line(error)}") from error

    def close(self) -> None:
        self._sessions.clear()
