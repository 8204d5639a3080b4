"""Joining a Ray cluster, or starting one on this machine that calls no outside host."""

import logging
import os
import secrets
import signal
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from ...common import UserError
from ...common.errors import first_line
from ...common.scratch import scratch_folder
from ...common.threads import cores


@contextmanager
def connected(address: str) -> Iterator[None]:
    """`address` is "auto", "local" or a head's HOST:PORT. A caller's own connection is kept."""
    with ExitStack() as stack:
        options: dict[str, object] = {}
        if address == "local":
            # Workers get the real home back, where users keep their parsers.
            options = {"runtime_env": {"env_vars": {"HOME": str(Path.home())}}}
            options |= {"num_cpus": cores(), "include_dashboard": False}
            home = stack.enter_context(scratch_folder())
            stack.enter_context(_environment(one_machine_settings(home)))
        elif address != "auto":
            _require_listening(address)

        import ray  # only now: it reads some of its settings as it is imported

        if not ray.is_initialized():
            stack.callback(ray.shutdown)
            handler = signal.getsignal(signal.SIGTERM)
            try:
                ray.init(address, logging_level=logging.ERROR, **options)  # type: ignore[arg-type]
            except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
                raise UserError(
                    f"Cannot join Ray at {address}: {first_line(error)} Try --ray local."
                ) from error
            finally:  # Ray puts in a handler of its own, which would not let the command tidy up
                if handler is not None and signal.getsignal(signal.SIGTERM) is not handler:
                    signal.signal(signal.SIGTERM, handler)
        yield


def one_machine_settings(home: Path) -> dict[str, str]:
    """The environment for a cluster on 127.0.0.1, with `home` as its private home folder."""
    # Where this file is missing, Ray asks each cloud's metadata address which cloud it is in.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        "HOME": str(home),
        # The list of trusted factories and the hub's cache stay those of the real home.
        "XDG_CONFIG_HOME": os.environ.get("XDG_CONFIG_HOME") or str(Path.home() / ".config"),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # or it finds its address by way of public DNS
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN") or _TOKEN,
    }


def require_lasting(path: Path, flag: str) -> None:
    """A job with --working-dir starts in a copy of that folder, which Ray deletes afterwards."""
    if {"runtime_resources", "working_dir_files"} <= set(path.resolve().parts):
        raise UserError(
            f"{flag} {path} is in Ray's temporary working directory, and would vanish with it. "
            "Give an absolute path on a disk that lasts."
        )


_TOKEN = secrets.token_hex(32)  # Ray keeps the first token that a process gives it


def _require_listening(address: str) -> None:
    """Fail at once if nothing listens there. Ray itself would retry for minutes."""
    try:
        head = urlsplit(f"//{address}")
        if "/" in address or head.port is None:
            raise ValueError("--ray takes auto, local or a head's HOST:PORT")
        socket.create_connection((head.hostname, head.port), timeout=5).close()
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot reach Ray at {address}: {first_line(error)}.") from error


@contextmanager
def _environment(settings: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(before)
