"""Serving models on Triton."""

from pathlib import Path
from typing import Annotated

from ...common.errors import require_extra
from ...common.files import PathLike
from ...common.option_types import Folder, Names, Range, Spelling
from ...common.options import checked
from ...common.threads import cores as available_cores
from ..flags import Device
from .siblings import chosen_groups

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
    graphs: Names | None = None,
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
        graphs: The derived graphs to serve, to save memory: any of layers, positions, ablation
            and scores. By default, all.
    """
    require_extra("triton", "unitgloss serve")
    from .repository import Target, find_models, write_repository
    from .server import running_server

    groups, models = chosen_groups(graphs), find_models(repository)
    if out is not None:
        written = write_repository(models, Path(out), Target(device, available_cores()), groups)
        names = ", ".join(model.name for model in written.models)
        print(f"Wrote {names} and derived graphs to {out}. {written.describe_memory()}")
        return
    ports = {"grpc": grpc_port, "http": http_port, "metrics": metrics_port}
    with running_server(models, host, ports, device, groups) as server:
        names = ", ".join(model.name for model in server.models)
        print(f"Triton is ready with {names}. Use --triton {server.address}", flush=True)
        server.wait()
