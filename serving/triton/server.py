"""Running a real tritonserver."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO

from ...common import UserError
from ...common.threads import cores
from ..model import Model
from .binary import find_binary
from .connection import Connection, PassingFault
from .options import TritonOptions
from .repository import write_repository

GUARD = Path(__file__).with_name("guard.py")
START_SECONDS = 600


class Server:
    def __init__(self, address: str, process: "subprocess.Popen[bytes]", log: IO[bytes]) -> None:
        self.address, self._process, self._log = address, process, log

    def wait(self) -> None:
        """Never returns: a server that ends by itself has failed."""
        self._process.wait()
        raise self._failure("stopped")

    def wait_until_ready(self, model: Model) -> None:
        """Until the model answers requests with the outputs that it should."""
        deadline = time.monotonic() + START_SECONDS
        with closing(Connection(self.address, model, TritonOptions((self.address,)))) as connection:
            while self._process.poll() is None and time.monotonic() < deadline:
                try:
                    connection.check()
                except PassingFault:
                    time.sleep(0.2)
                else:
                    return
        raise self._failure("did not start")

    def _failure(self, what: str) -> UserError:
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").splitlines()
        lines = [" ".join(line.split()) for line in lines if not line.startswith("+-")]
        return UserError(
            "\n".join(
                [f"tritonserver {what}. The end of its log:", *(line[:200] for line in lines[-15:])]
            )
        )


@contextmanager
def running_server(
    models: Sequence[Model], host: str, ports: dict[str, int], device: str = "cpu"
) -> Iterator[Server]:
    """`ports` has those for "grpc", "http" and "metrics"."""
    binary = find_binary()
    if device != "cpu" and binary.python_backend_only:
        raise UserError("--device cuda needs a tritonserver on PATH, with the onnxruntime backend.")
    for protocol, port in ports.items():
        _require_free(host, port, protocol)
    scratch = tempfile.mkdtemp(prefix="unitgloss-triton-")
    try:
        write_repository(models, Path(scratch), device, cores(), binary.python_backend_only)
        command = [*binary.command, f"--model-repository={scratch}", "--exit-timeout-secs=5"]
        for protocol, port in ports.items():
            command += [f"--{protocol}-address={host}", f"--{protocol}-port={port}"]
        environment = os.environ | binary.environment
        if device == "cpu":
            environment["CUDA_VISIBLE_DEVICES"] = ""
        # Leaving the block closes the guard's input, and waits while it ends the server.
        with (
            tempfile.TemporaryFile("a+b") as log,
            subprocess.Popen(
                [sys.executable, "-I", str(GUARD), scratch, *command],
                env=environment,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            ) as process,
        ):
            reachable = "127.0.0.1" if host == "0.0.0.0" else host
            server = Server(f"{reachable}:{ports['grpc']}", process, log)
            for model in models:
                server.wait_until_ready(model)
            yield server
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _require_free(host: str, port: int, protocol: str) -> None:
    try:
        socket.create_server((host, port)).close()
    except (OSError, OverflowError) as error:
        raise UserError(
            f"Cannot listen on {host}:{port} ({error}). See --{protocol}-port."
        ) from error
