"""One Triton server, over gRPC."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import grpc
import numpy as np
import tritonclient.grpc as triton
from tritonclient.utils import np_to_triton_dtype

from ...common import UserError
from ...common.errors import first_line
from ..graphs import Graph
from ..graphs.packed import Packed
from ..graphs.parity import error_of
from ..memory import OutOfMemory
from ..model import INPUT, LOSS, TARGET, Model
from ..session import Arrays, is_out_of_memory
from .config import HASH
from .options import TritonOptions
from .siblings import siblings

CHECK_SECONDS = 8
TOLERANCE = 5e-3  # a GPU that computes in TF32 is off by about 1e-3

TRANSIENT = {"UNAVAILABLE", "DEADLINE_EXCEEDED", "CANCELLED", "RESOURCE_EXHAUSTED"}
CHANNEL = [
    ("grpc.max_receive_message_length", -1),  # any other setting here resets these to 4 MB
    ("grpc.max_send_message_length", -1),
    ("grpc.max_reconnect_backoff_ms", 1000),  # or a server that is back may wait two minutes
    ("grpc.use_local_subchannel_pool", 1),
]


class TransientFault(Exception):
    """The same request may succeed later, or on another server."""


class Connection:
    def __init__(self, address: str, model: Model, options: TritonOptions) -> None:
        self.address, self._model, self._options = address, model, options
        self._name = options.model or model.name
        self._headers = {"authorization": options.authorization} if options.authorization else None
        credentials = grpc.ssl_channel_credentials(options.certificates) if options.tls else None
        self._client = triton.InferenceServerClient(
            address, creds=credentials, channel_args=CHANNEL
        )
        self._lock = threading.Lock()
        self._served: dict[str, Graph] | None = None  # once checked: by name, cheapest first
        self._configs: dict[str, Any] = {}

    def check(self) -> dict[str, Graph]:
        """Find the graphs that the server has, and make sure that they are this model's."""
        with self._lock:
            if self._served is None:
                self._served = self._discover()
            return self._served

    def run(self, graph: Graph, inputs: Arrays) -> Arrays:
        try:
            served = self.check()
            for name, offered in served.items():
                if offered == graph or self._model.recipe is not None:
                    return self._infer(name, graph.outputs, inputs, self._options.timeout)
                if offered.covers(graph):
                    inputs = offered.completed(inputs)
                    outputs = self._infer(name, graph.outputs, inputs, self._options.timeout)
                    return graph.select(outputs, inputs)
        except TransientFault:
            self._served = None  # what comes back at this address may be another model
            raise
        raise UserError(
            f"Triton at {self.address} has no {'ablating ' * graph.ablating}graph of {self._name} "
            f"that gives {', '.join(graph.outputs)}. "
            "`unitgloss serve` has it, unless --graphs leaves it out."
        )

    def close(self) -> None:
        self._client.close()

    def _discover(self) -> dict[str, Graph]:
        known = [layer.name for layer in self._model.layers]
        outputs = {output.name for output in self._config(self._name).output}
        if not (stored := Graph(tuple(name for name in known if name in outputs))).outputs:
            raise self._other_model(self._name, "it has none of its layers")
        if self._model.recipe is not None:
            self._compare_to_sample(stored)
            return {self._name: stored}
        self._compare(self._name, stored, self._model.max_length)  # its head may need long texts
        served = {}
        for name, graph in siblings(self._model, self._name).items():
            with self._errors():
                ready = self._client.is_model_ready(name, *self._request(CHECK_SECONDS))
            if ready:
                self._config(name)
                served[name] = graph
        last = {isinstance(graph, Packed): (name, graph) for name, graph in served.items()}
        for name, graph in last.values():  # the deepest plain graph, and the deepest packed one
            self._compare(name, graph, self._model.min_length)
        task = tuple(name for name in self._model.task_outputs if name in outputs)
        return {**served, self._name: Graph(stored.outputs + task)}

    def _config(self, name: str) -> Any:
        with self._errors():
            version, headers, seconds = self._request(CHECK_SECONDS)
            config = self._client.get_model_config(name, version, headers, False, seconds).config
        if HASH in config.parameters and config.parameters[HASH].string_value != self._model.hash:
            raise self._other_model(name, "it was exported with other weights or another tokenizer")
        self._configs[name] = config
        return config

    def _compare(self, name: str, graph: Graph, shortest: int) -> None:
        """Check its outputs, as a configuration may have no hash, or that of older weights."""
        error = error_of(
            lambda inputs: self._infer(name, graph.outputs, inputs, CHECK_SECONDS),
            self._model,
            graph,
            shortest,
        )
        if error > TOLERANCE:
            raise self._other_model(name, "it gives other outputs, so it has other weights")

    def _compare_to_sample(self, graph: Graph) -> None:
        """So a client needs neither the weights nor PyTorch."""
        if sample := self._model.recipe and self._model.recipe.sample:
            inputs = {INPUT: np.array(sample.tokens)}
            found = self._infer(self._name, graph.outputs, inputs, self._options.timeout)
            if sample.error(found) > TOLERANCE:
                raise self._other_model(
                    self._name, "it gives other outputs, so it has other weights"
                )

    def _infer(self, name: str, outputs: tuple[str, ...], inputs: Arrays, seconds: float) -> Arrays:
        count = len(next(iter(inputs.values())))
        step = self._configs[name].max_batch_size or count
        # A translator's stored graph takes a target even when only its layers are asked for.
        inputs = {TARGET: np.ones((count, 1), np.int64)} | inputs
        taken = [x.name for x in self._configs[name].input if x.name in inputs or not x.optional]
        version, headers, _ = self._request(seconds)
        wanted = [triton.InferRequestedOutput(output) for output in outputs]
        results = []
        for start in range(0, count, step):
            tensors = [_tensor(key, inputs[key][start : start + step]) for key in taken]
            with self._errors():
                results.append(
                    self._client.infer(
                        name, tensors, version, wanted, headers=headers, client_timeout=seconds
                    )
                )
        parts = {output: [result.as_numpy(output) for result in results] for output in outputs}
        if any(part is None or not part.size for each in parts.values() for part in each):
            raise UserError(
                f"Triton at {self.address} returns empty outputs for {name}. "
                "Its python backend does so with numpy 2: give it numpy<2."
            )
        joined = {output: np.concatenate(each) for output, each in parts.items()}
        # Triton gives each row's single number an axis of its own.
        return joined | {LOSS: joined[LOSS].ravel()} if LOSS in joined else joined

    def _request(self, seconds: float) -> tuple[str, dict[str, str] | None, float]:
        return self._options.version, self._headers, seconds

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except triton.InferenceServerException as error:
            code, cause = (
                str(error.status()).removeprefix("StatusCode."),
                first_line(error.message()),
            )
            where = f"Triton at {self.address}"
            if code == "NOT_FOUND" or "unknown model" in cause:
                raise UserError(
                    f"{where} does not serve that model ({cause}). "
                    "Name it with --triton-model and --triton-version."
                ) from error
            if is_out_of_memory(error):
                raise OutOfMemory(f"{where} ran out of memory.") from error
            if code in TRANSIENT:
                raise TransientFault(f"{where} does not answer ({cause})") from error
            if code in ("UNAUTHENTICATED", "PERMISSION_DENIED"):
                raise UserError(
                    f"{where} refuses the request ({cause}). Check --triton-authorization."
                ) from error
            raise UserError(f"{where} failed: {cause}") from error

    def _other_model(self, name: str, why: str) -> UserError:
        return UserError(
            f'"{name}" on Triton at {self.address} is not this {self._model.name}: {why}.'
        )


def _tensor(name: str, value: Any) -> triton.InferInput:
    tensor = triton.InferInput(name, list(value.shape), np_to_triton_dtype(value.dtype))
    tensor.set_data_from_numpy(value)
    return tensor
