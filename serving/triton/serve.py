"""Serving models on Triton."""

from pathlib import Path

from ...common.errors import require_at_least, require_extra
from ...common.files import PathLike
from ...common.threads import cores as available_cores
from ..backend import BackendOptions


def serve(
    repository: PathLike | None = None,
    *,
    host: str = "127.0.0.1",
    grpc_port: int = 8001,
    http_port: int = 8000,
    metrics_port: int = 8002,
    device: str = "cpu",
    out: PathLike | None = None,
) -> None:
    """Serve a repository's models and their derived graphs until interrupted.

    With `out`, only write them there, for another Triton to serve.
    """
    require_extra("triton", "unitgloss serve")
    from .repository import find_models, write_repository
    from .server import running_server

    require_at_least(1, grpc_port=grpc_port, http_port=http_port, metrics_port=metrics_port)
    device = BackendOptions(device).device
    models = find_models(repository)
    names = ", ".join(model.name for model in models)
    if out is not None:
        write_repository(models, Path(out), device, available_cores())
        print(f"Wrote {names} and derived graphs to {out}.")
        return
    ports = {"grpc": grpc_port, "http": http_port, "metrics": metrics_port}
    with running_server(models, host, ports, device) as server:
        print(f"Triton is ready with {names}. Use --triton {server.address}", flush=True)
        server.wait()
