"""Finding a real tritonserver: the one on PATH, else NVIDIA's from the nvidia-pytriton wheel."""

import fcntl
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass, field
from pathlib import Path

import onnxruntime

from ...common import UserError
from ...common.progress import note

WHEEL = "nvidia-pytriton==0.7.0"
PYTHON = "{}.{}".format(*sys.version_info)


@dataclass(frozen=True)
class Binary:
    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    python_backend_only: bool = False


def find_binary() -> Binary:
    if on_path := shutil.which("tritonserver"):
        return Binary([on_path])
    if platform.system() != "Linux":
        raise UserError(
            "Triton runs only on Linux. Use its container: see `unitgloss serve --out`."
        )
    folder = _folder()
    server = folder / "wheel" / "pytriton" / "tritonserver"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / "triton.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            _set_up(folder, server)

    libraries = [sysconfig.get_config_var("LIBDIR"), folder / "wheel" / "nvidia_pytriton.libs"]
    environment = {
        "LD_LIBRARY_PATH": os.pathsep.join(map(str, libraries)),
        "PATH": os.pathsep.join([str(folder / "venv" / "bin"), os.environ.get("PATH", "")]),
        "PYTHONPATH": "",  # the backend must use the environment that is first on PATH, alone
    }
    command = [str(server / "bin" / "tritonserver"), f"--backend-directory={server / 'backends'}"]
    return Binary(command, environment, python_backend_only=True)


def installed_binary() -> str | None:
    """Where `find_binary` would find a server with no need to install one."""
    return shutil.which("tritonserver") or (
        str(_folder()) if (_folder() / "complete").exists() else None
    )


def _folder() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "unitgloss")
    return cache / f"triton-python{PYTHON}-onnxruntime{onnxruntime.__version__}"


def _set_up(folder: Path, server: Path) -> None:
    note(f"No tritonserver is on PATH. Installing {WHEEL} with pip, once, in {folder}.")
    shutil.rmtree(folder, ignore_errors=True)
    pip = [str(folder / "venv" / "bin" / "python"), "-m", "pip", "install", "--quiet"]
    for command in (
        [sys.executable, "-m", "venv", str(folder / "venv")],
        [*pip, "--no-deps", "--target", str(folder / "wheel"), WHEEL],
        # With numpy 2, the backend's requests succeed and their outputs are empty.
        [*pip, "numpy<2", f"onnxruntime=={onnxruntime.__version__}"],
    ):
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            raise UserError(
                f"Could not set up Triton. {' '.join(command)} said:\n{result.stderr[-2000:]}"
            )
    stub = server / "python_backend_stubs" / PYTHON / "triton_python_backend_stub"
    if not stub.exists():
        raise UserError(f"{WHEEL} does not support Python {PYTHON}. Use Python 3.11 or 3.12.")
    shutil.copy(stub, server / "backends" / "python")
    (folder / "complete").touch()
