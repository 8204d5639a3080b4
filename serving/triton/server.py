"""Running a real tritonserver."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, TypeVar

import tritonclient.grpc as triton

from ...common import UserError
from ...common.progress import note
from ...common.scratch import scratch_folder
from ...common.threads import cores
from ..memory import machine_bytes
from ..model import Model
from .binary import find_binary
from .connection import CHANNEL, CHECK_SECONDS, Connection, TransientFault
from .options import TritonOptions
from .repository import Repository, Target, left_out_if_broken, write_repository
from .siblings import GROUPS

GUARD = Path(__file__).with_name("guard.py")
START_SECONDS = 600
NO_TF32 = {"NVIDIA_TF32_OVERRIDE": "0"}  # it is too coarse for results that agree to 1e-4

Result = TypeVar("Result")


class Server:
    def __init__(self, address: str, process: "subprocess.Popen[bytes]", log: IO[bytes]) -> None:
        self.address, self._process, self._log = address, process, log
        self.models: list[Model] = []  # those that it serves

    def wait(self) -> None:
        """Never returns: a server that ends by itself has failed."""
        self._process.wait()
        raise self._failure("stopped")

    def wait_until_ready(self, models: Sequence[Model]) -> None:
        """Until Triton has tried to load every graph. Keeps the models whose outputs are right."""
        for name, reason in self._failures_to_load().items():
            note(f"Warning: Triton could not load {name}: {reason}")
            models = [model for model in models if model.name != name]
        options = TritonOptions((self.address,))
        for model in models:
            connection = Connection(self.address, model, options)
            with left_out_if_broken(model.name), closing(connection):
                self._retry(connection.check, TransientFault)
                self.models.append(model)
        if not self.models:
            raise self._failure("has no model that works")

    def _failures_to_load(self) -> dict[str, str]:
        """Triton starts to answer only after it has tried them all."""
        with triton.InferenceServerClient(self.address, channel_args=CHANNEL) as client:
            ask = partial(client.get_model_repository_index, client_timeout=CHECK_SECONDS)
            index = self._retry(ask, triton.InferenceServerException)
        return {
            x.name: " ".join(x.reason.split())[:200] for x in index.models if x.state != "READY"
        }

    def _retry(self, attempt: Callable[[], Result], fault: type[Exception]) -> Result:
        deadline = time.monotonic() + START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(fault):
                return attempt()
            time.sleep(0.2)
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
    models: Sequence[Model],
    host: str,
    ports: dict[str, int],
    device: str = "cpu",
    groups: Collection[str] = GROUPS,
) -> Iterator[Server]:
    """`ports` has those for "grpc", "http" and "metrics". `groups` are those of the siblings."""
    binary = find_binary()
    if device != "cpu" and binary.python_backend_only and any(not x.recipe for x in models):
        raise UserError("--device cuda needs a tritonserver on PATH, with the onnxruntime backend.")
    for protocol, port in ports.items():
        _require_free(host, port, protocol)
    with scratch_folder() as scratch:
        target = Target(device, cores(), binary.python_backend_only)
        written = write_repository(models, scratch, target, groups)
        _require_memory(written, device)
        command = [*binary.command, f"--model-repository={scratch}", "--exit-timeout-secs=5"]
        command += ["--exit-on-error=false", "--strict-readiness=false"]
        for protocol, port in ports.items():
            command += [f"--{protocol}-address={host}", f"--{protocol}-port={port}"]
        environment = os.environ | binary.environment
        environment |= {"CUDA_VISIBLE_DEVICES": ""} if device == "cpu" else NO_TF32
        # Leaving the block closes the guard's input, and waits while it ends the server.
        with (
            tempfile.TemporaryFile("a+b") as log,
            subprocess.Popen(
                [sys.executable, "-I", str(GUARD), str(scratch.parent), *command],
                env=environment,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            ) as process,
        ):
            reachable = "127.0.0.1" if host == "0.0.0.0" else host
            server = Server(f"{reachable}:{ports['grpc']}", process, log)
            server.wait_until_ready(written.models)
            yield server


def _require_memory(written: Repository, device: str) -> None:
    if device == "cpu" and written.memory > (total := machine_bytes()):
        raise UserError(
            f"{written.describe_memory()} This machine has {total / 1e9:.1f} GB. "
            "Serve fewer models, or fewer --graphs."
        )
    note(written.describe_memory())


def _require_free(host: str, port: int, protocol: str) -> None:
    try:
        socket.create_server((host, port)).close()
    except (OSError, OverflowError) as error:
        raise UserError(
            f"Cannot listen on {host}:{port} ({error}). See --{protocol}-port."
        ) from error
