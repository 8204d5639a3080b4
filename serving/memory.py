"""How much memory there is, and how large a batch may be."""

import ctypes
import os
from contextlib import suppress
from pathlib import Path

from ..common import UserError
from .model import Model

CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")

FEWEST_GPU_TOKENS, MOST_GPU_TOKENS = 2**10, 2**18  # larger batches would keep a GPU no busier
WORKING_TENSORS = 8  # of the widest layer's size, which a step and its workspace hold at once


class OutOfMemory(UserError):
    """A backend had no room for a batch. `Inference.run` then tries it in halves."""


def cpu_batch_tokens(model: Model) -> int:
    """Enough to pay for reading the weights, and few enough for a layer to stay in the cache."""
    return min(max(2**19 // max(_values_per_token(model)), 2048), 8192)


def gpu_batch_tokens(model: Model, free_bytes: int, batches: int = 1) -> int:
    """A power of two, such that `batches` at once take about half of the free memory.

    It is an estimate, which assumes float32 and that every layer is kept to the end of a batch.
    """
    values = _values_per_token(model)
    token_bytes = 4 * (sum(values) + WORKING_TENSORS * max(values))
    fitting = max(free_bytes // (2 * batches * token_bytes), FEWEST_GPU_TOKENS)
    return min(1 << (fitting.bit_length() - 1), MOST_GPU_TOKENS)


def machine_bytes() -> int:
    """This machine's memory, or its container's limit if that is less."""
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):  # no such file, or a limit of "max"
        total = min(total, int(CGROUP_LIMIT.read_text()))
    return total


def free_gpu_bytes() -> int:
    """The free memory of the first visible GPU, from NVIDIA's driver."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError as error:
        raise UserError("--device cuda cannot work: there is no GPU driver.") from error

    def call(function: str, *arguments: object) -> None:
        if code := getattr(driver, function)(*arguments):
            raise UserError(f"--device cuda cannot work: {function} gave CUDA error {code}.")

    device, context = ctypes.c_int(), ctypes.c_void_p()
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    call("cuInit", 0)
    call("cuDeviceGet", ctypes.pointer(device), 0)
    call("cuDevicePrimaryCtxRetain", ctypes.pointer(context), device)  # the one that runtimes use
    call("cuCtxSetCurrent", context)
    call("cuMemGetInfo_v2", ctypes.pointer(free), ctypes.pointer(total))
    return free.value


def _values_per_token(model: Model) -> list[int]:
    return [-(-layer.units // layer.stride) for layer in model.layers]
