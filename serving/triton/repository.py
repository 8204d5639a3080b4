"""Writing a Triton repository: models, their derived graphs, and settings for this machine."""

import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from google.protobuf import text_format
from tritonclient.grpc.model_config_pb2 import ModelConfig, ModelInstanceGroup

from ...common import UserError
from ...common.errors import first_line
from ...common.files import PathLike, atomic
from ...common.folders import publishing
from ...common.progress import note
from ..graphs import Graph
from ..graphs.tuner import tune
from ..model import BUNDLED, GRAPH, MANIFEST, Model, load_model
from ..session import RUNTIME_ERRORS, Session
from .config import CONFIG, triton_config
from .siblings import GROUPS, siblings, suited_to
from .torch_config import require_servable, write_torch_model

WRAPPER = Path(__file__).with_name("python_model.py")

# Each instance holds its own copy of a graph's weights. So a large graph gets fewer instances, and
# on a CPU each of them gets more threads.
MOST_INSTANCES = {"cpu": 4, "cuda": 2}
MOST_COPIED_BYTES = 2**28
PYTHON_INSTANCE_BYTES = 55_000_000  # on the python backend, an instance is a process


class Target(NamedTuple):
    """The server that a repository is for."""

    device: str
    cores: int
    python_backend: bool = False


class Repository(NamedTuple):
    models: list[Model]
    graphs: int
    memory: int  # bytes, to load every instance; batches need more

    def describe_memory(self) -> str:
        return f"Loading the {self.graphs} graphs takes about {self.memory / 1e9:.1f} GB of memory."


def find_models(repository: PathLike | None) -> list[Model]:
    """The models in a folder, or one model. By default ./model_repository, else the bundled."""
    if repository is None:
        local = Path("model_repository")
        repository = local if any(local.glob(f"*/{MANIFEST}")) else BUNDLED
    if not (manifests := sorted(Path(repository).glob(f"*/{MANIFEST}"))):
        return [load_model(repository)]
    models = []
    for manifest in manifests:
        with left_out_if_broken(manifest.parent.name):
            models.append(load_model(manifest.parent))
    return require_some(models)


def write_repository(
    models: Sequence[Model], out: Path, target: Target, groups: Collection[str] = GROUPS
) -> Repository:
    """Write each model that works, and its siblings in these `groups`."""
    plan: list[tuple[Model, dict[str, Graph | None]]] = []
    for model in models:
        with left_out_if_broken(model.name):
            if model.recipe is not None:
                require_servable(model)
                plan.append((model, {model.name: None}))
                continue
            Session(model.graph_bytes, optimise=False)
            derived = suited_to(target.device, model, siblings(model, model.name, groups))
            plan.append((model, {model.name: None, **derived}))
    working = require_some([model for model, _ in plan])
    sizes = []
    with publishing(out, "repository", [name for _, graphs in plan for name in graphs]) as draft:
        for model, graphs in plan:
            for name, graph in graphs.items():
                with left_out_if_broken(name), atomic(draft / name) as folder:
                    sizes.append(_write_graph(folder, model, graph, target))
    return Repository(working, len(sizes), sum(sizes))


@contextmanager
def left_out_if_broken(name: str) -> Iterator[None]:
    """Turn a model's failure into a warning, so that it does not stop the others."""
    try:
        yield
    except (UserError, *RUNTIME_ERRORS) as error:
        note(f"Warning: {name} is left out. {first_line(error)}")


def require_some(models: list[Model]) -> list[Model]:
    if not models:
        raise UserError("No model can be served.")
    return models


def _write_graph(folder: Path, model: Model, graph: Graph | None, target: Target) -> int:
    """Write a sibling, or for None the model itself. Returns the memory that its instances take."""
    if model.recipe is not None:
        return write_torch_model(folder, model, target.device)
    if graph is None:
        model.save(folder)
        proto = model.stored_graph()
    else:
        proto, _ = tune(model, graph, target.device)
        (folder / GRAPH).parent.mkdir(parents=True)
        (folder / GRAPH).write_bytes(proto.SerializeToString())
    size = (folder / GRAPH).stat().st_size
    instances = min(max(MOST_COPIED_BYTES // size, 1), MOST_INSTANCES[target.device])
    threads = 1
    if target.device == "cpu":
        instances = min(instances, target.cores)
        threads = -(-target.cores // instances)
    config = triton_config(proto, model.hash, instances, threads, target.device)
    if target.python_backend:
        config = for_python_backend(config)
        shutil.copyfile(WRAPPER, (folder / GRAPH).with_name("model.py"))
    (folder / CONFIG).write_text(config, "utf-8")
    return instances * (size + PYTHON_INSTANCE_BYTES * target.python_backend)


def for_python_backend(config: str) -> str:
    """The same tensors, batching, instances and parameters, for python_model.py to serve."""
    parsed = text_format.Parse(config, ModelConfig())
    parsed.backend = "python"
    for group in parsed.instance_group:
        group.kind = ModelInstanceGroup.KIND_CPU
    return str(text_format.MessageToString(parsed))
