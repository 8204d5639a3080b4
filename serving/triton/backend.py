"""The Triton backend: spreading requests over servers, and retrying when one fails."""

import math
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

from ...common import UserError
from ...common.progress import note
from ..graphs import Graph
from ..graphs.packed import Packed
from ..memory import cpu_batch_tokens
from ..model import Layer, Model
from ..session import Arrays
from .connection import Connection, TransientFault
from .options import TritonOptions

FIRST_PAUSE, LONGEST_PAUSE = 0.1, 5.0  # seconds


@dataclass
class Server:
    connection: Connection
    in_flight: int = 0
    pause: float = 0  # 0 while it is healthy; doubles with each fault
    resting_until: float = 0


class TritonBackend:
    def __init__(self, model: Model, options: TritonOptions) -> None:
        self.concurrency = options.requests * len(options.addresses)
        self.batch_tokens = cpu_batch_tokens(model)  # the server may merge batches further
        self.pads = model.recipe is not None and model.recipe.padding != "none"
        self._model, self._options = model, options
        self._servers = [Server(Connection(each, model, options)) for each in options.addresses]
        self._changed = threading.Condition()
        self._ended = ""  # why no more requests are sent
        self._packs: dict[Packed, bool] = {}

    def check(self, layers: tuple[Layer, ...]) -> None:
        """Every server must answer at the start, so that a mistyped address does not go unseen."""
        connections = [server.connection for server in self._servers]
        try:
            with ThreadPoolExecutor(len(connections)) as pool:
                served = list(pool.map(Connection.check, connections))
        except TransientFault as fault:
            raise UserError(
                f"{fault}. Is it running, is that its gRPC port, and does it use TLS?"
            ) from fault
        for connection, graphs in zip(connections, served, strict=True):
            *derived, stored = graphs.values()
            if lacking := [layer.name for layer in layers if layer.name not in stored.outputs]:
                raise UserError(f"Triton at {connection.address} has no output {lacking[0]}.")
            if not derived and self._model.recipe is None:
                note(
                    f"Triton at {connection.address} has only the stored graph, which is slower, "
                    "and whose head may refuse short texts. "
                    "`unitgloss serve --out` writes the derived ones."
                )

    def run(self, graph: Graph, inputs: Arrays) -> Arrays:
        first_fault = None
        while True:
            server = self._acquire(retrying=first_fault is not None)
            try:
                outputs = server.connection.run(graph, inputs)
            except TransientFault as fault:
                self._rest(server, fault)
                first_fault = first_fault or time.monotonic()
                if time.monotonic() - first_fault > self._options.timeout:
                    self._ended = f"{fault}. When it is back, the same command resumes."
            else:
                server.pause = 0
                return outputs
            finally:
                with self._changed:
                    server.in_flight -= 1
                    self._changed.notify_all()

    def packing_gain(self, graph: Packed) -> float:
        """Servers have packed graphs only if their repository was made for a GPU."""
        if graph not in self._packs:
            offers = []
            for server in self._servers:
                with suppress(TransientFault):  # one that is down has no say
                    offers.append(any(x.covers(graph) for x in server.connection.check().values()))
            self._packs[graph] = bool(offers) and all(offers)
        return math.inf if self._packs[graph] else 0

    def close(self) -> None:
        self._ended = self._ended or "The job has ended."
        for server in self._servers:
            server.connection.close()

    def _acquire(self, retrying: bool) -> Server:
        """The least busy server that has room. One that has failed gets a request at a time, and
        none that has failed already while another server is healthy."""
        with self._changed:
            while not self._ended:
                healthy = [server for server in self._servers if not server.pause]
                free = [
                    server
                    for server in (healthy if retrying and healthy else self._servers)
                    if server.resting_until <= time.monotonic()
                    and server.in_flight < (1 if server.pause else self._options.requests)
                ]
                if free:
                    chosen = min(free, key=lambda server: (server.in_flight, random.random()))
                    chosen.in_flight += 1
                    return chosen
                self._changed.wait(FIRST_PAUSE)
        raise UserError(self._ended)

    def _rest(self, server: Server, fault: TransientFault) -> None:
        with self._changed:
            if not server.pause and not self._ended:
                note(f"{fault}. Its requests will be sent again.")
            if server.resting_until <= time.monotonic():  # requests that fail together count once
                server.pause = min(max(2 * server.pause, FIRST_PAUSE), LONGEST_PAUSE)
                server.resting_until = time.monotonic() + server.pause * random.uniform(0.5, 1)
