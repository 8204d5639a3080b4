"""Serving models on Triton."""

from pathlib import Path
from typing import Annotated

from ...common.errors import require_extra
from ...common.files import PathLike
from ...common.option_types import Folder, Range, Spelling
from ...common.options import checked
from ...common.threads import cores as available_cores
from ..flags import Device

Port = Annotated[int, Range(1, 65_535), Spelling("PORT")]


@checked
def serve(
    repository: PathLike | None = None,
    *,
    host: str = "127.0.0.1",
    grpc_port: Port = 8001,
    http_port: Port = 8000,
    metrics_port: Port = 8002,
    device: Device = "cpu",
    out: Folder | None = None,
) -> None:
    """Serve a repository's models and their derived graphs until interrupted.

    Args:
        repository: A folder of models, or one model. By default ./model_repository, or else the
            bundled models.
        host: The address to listen on.
        grpc_port: The port that jobs connect to.
        http_port: The port of Triton's HTTP API.
        metrics_port: The port of Triton's Prometheus metrics.
        device: The device to tune the graphs for.
        out: Only write the repository here, for another Triton to serve.
    """
    require_extra("triton", "unitgloss serve")
    from .repository import find_models, write_repository
    from .server import running_server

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
