"""Real Triton and Ray processes. Only processes started here are ever signalled, by their ids."""

import contextlib
import ctypes
import fcntl
import os
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from support import interrupted

BIN = Path(sys.executable).parent


def enter_loopback_only_network():
    """Cut this process, and all that it starts, off from other hosts, where that is allowed."""
    new_network, set_flags, up_and_running = 0x40000000, 0x8914, 0x49
    if ctypes.CDLL(None).unshare(new_network) != 0:
        return False
    with socket.socket() as control:
        fcntl.ioctl(control, set_flags, struct.pack("16sH22x", b"lo", up_and_running))
    return True


def free_ports(count):
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return result


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def send(processes, number):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def running(processes):
    def alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if alive(process)]


def listening_addresses(processes):
    sockets = [each for process in running(processes) for each in process.net_connections()]
    found = {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}
    return {address.removeprefix("::ffff:") for address in found}


@contextlib.contextmanager
def paused_in(stage, *command, env=None):
    """Runs a job, frozen at a stage's first commit for as long as the block takes.

    Yields its process, and a function that lets it finish and returns its status and its log.
    """
    with tempfile.TemporaryFile("a+") as log:
        job = subprocess.Popen(interrupted("SIGSTOP", stage, 1, *command), stderr=log, env=env)

        def finish():
            job.send_signal(signal.SIGCONT)
            status = job.wait(180)
            log.seek(0)
            return status, log.read()

        try:
            state = os.waitid(os.P_PID, job.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            assert state.si_code == os.CLD_STOPPED, finish()
            yield job, finish
        finally:
            job.kill()
            job.wait()


class Triton:
    """`unitgloss serve`."""

    def __init__(self, repository, ports=None, env=None):
        self.repository, self.ports = repository, ports or free_ports(3)
        self.address = f"127.0.0.1:{self.ports[0]}"
        flags = [
            f"--{n}-port={p}" for n, p in zip(("grpc", "http", "metrics"), self.ports, strict=True)
        ]
        command = [BIN / "unitgloss", "serve", repository, *flags]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env)
        assert f"--triton {self.address}" in self.process.stdout.readline()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate(timeout=60)

    def crash(self):
        send(
            [each for each in descendants(self.process) if each.name() == "tritonserver"],
            signal.SIGKILL,
        )
        assert self.process.wait(60) == 2


class Started:
    """A process, which ends together with all that it has started."""

    def __init__(self, command, env):
        self.process = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        kill_tree(self.process)
        self.process.communicate()


def kill_tree(process):
    send([*descendants(process), psutil.Process(process.pid)], signal.SIGKILL)


def ray_workers(process):
    def is_worker(child):
        return "".join(child.cmdline()[:1]).startswith(("ray::IDLE", "ray::_run_shard"))

    return [child for child in running(descendants(process)) if is_worker(child)]
