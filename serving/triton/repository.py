"""Writing a Triton repository: models, their derived graphs, and settings for this machine."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from google.protobuf import text_format
from tritonclient.grpc.model_config_pb2 import ModelConfig, ModelInstanceGroup

from ...common import UserError
from ...common.files import PathLike, atomic
from ..graphs.tuner import tune
from ..model import BUNDLED, GRAPH, MANIFEST, Model, load_model
from .config import CONFIG, triton_config
from .siblings import siblings

MARKER = ".unitgloss-repository"
MOST_INSTANCES = 4
WRAPPER = Path(__file__).with_name("python_model.py")


def find_models(repository: PathLike | None) -> list[Model]:
    """The models in a folder, or one model. By default ./model_repository, else the bundled."""
    if repository is None:
        local = Path("model_repository")
        repository = local if any(local.glob(f"*/{MANIFEST}")) else BUNDLED
    found = sorted(Path(repository).glob(f"*/{MANIFEST}"))
    return [load_model(manifest.parent) for manifest in found] or [load_model(repository)]


def write_repository(
    models: Sequence[Model], out: Path, device: str, cores: int, python_backend: bool = False
) -> None:
    """The marker lists the folders written, and no other is ever replaced or removed."""
    graphs = {
        name: (model, graph)
        for model in models
        for name, graph in {model.name: None, **siblings(model, model.name)}.items()
    }
    marker = out / MARKER
    ours = set(marker.read_text("utf-8").splitlines()) if marker.exists() else set()
    if taken := [name for name in graphs if (out / name).exists() and name not in ours]:
        raise UserError(f"`unitgloss serve` did not write {out / taken[0]}. Choose another --out.")
    instances = min(cores, MOST_INSTANCES) if device == "cpu" else 2
    threads = -(-cores // instances) if device == "cpu" else 1
    out.mkdir(parents=True, exist_ok=True)  # it may be a mounted volume, which cannot be replaced
    for folder in out.iterdir():
        if folder.name in ours - set(graphs):
            shutil.rmtree(folder)
    marker.write_text("".join(f"{name}\n" for name in graphs), "utf-8")

    for name, (model, graph) in graphs.items():
        with atomic(out / name) as directory:
            if graph is None:
                model.save(directory)
                proto = model.stored_graph()
            else:
                proto, _ = tune(model, graph, device)
                (directory / GRAPH).parent.mkdir(parents=True)
                (directory / GRAPH).write_bytes(proto.SerializeToString())
            config = triton_config(proto, model.hash, instances, threads)
            if python_backend:
                config = for_python_backend(config)
                shutil.copyfile(WRAPPER, (directory / GRAPH).with_name("model.py"))
            (directory / CONFIG).write_text(config, "utf-8")


def for_python_backend(config: str) -> str:
    """The same tensors, batching, instances and parameters, for python_model.py to serve."""
    parsed = text_format.Parse(config, ModelConfig())
    parsed.backend = "python"
    for group in parsed.instance_group:
        group.kind = ModelInstanceGroup.KIND_CPU
    return str(text_format.MessageToString(parsed))
