"""A model of the PyTorch runtime in a Triton repository.

It has no siblings. One copy of its weights answers every request: the outputs asked for and the
inputs sent say which graph is meant.
"""

import os
import shutil
import sys
from pathlib import Path

from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2 as schema

from ..graphs import FILL, KEEP, LENGTHS, STRENGTH, positions_of
from ..graphs.next_words import WORD_SCORES, WORDS
from ..graphs.positions import peak_of
from ..model import GRAPH, INPUT, LOSS, NEXT_WORD, TARGET, Model
from ..pytorch.trust import refusal
from .config import CONFIG, HASH

WRAPPER = Path(__file__).with_name("torch_model.py")
PROCESS_BYTES = 500_000_000  # PyTorch itself


def require_servable(model: Model) -> None:
    assert model.recipe is not None
    if not model.recipe.trusted:
        raise refusal(model.name, model.recipe.factory)
    model.recipe.weights.verify()


def write_torch_model(folder: Path, model: Model, device: str) -> int:
    """Returns the most memory that it takes to load."""
    assert model.recipe is not None
    model.save(folder)
    shutil.copyfile(WRAPPER, (folder / GRAPH).with_name("model.py"))
    (folder / CONFIG).write_text(text_format.MessageToString(_config(model, device)), "utf-8")
    return 4 * model.recipe.parameters + PROCESS_BYTES


def _config(model: Model, device: str) -> schema.ModelConfig:
    """Triton does not batch it, as a client's batches are padded and full already."""
    config = schema.ModelConfig(backend="python", max_batch_size=0)
    masks = dict.fromkeys((KEEP, FILL, STRENGTH), 2)
    for name, rank in {INPUT: 2, LENGTHS: 1, TARGET: 2, WORDS: 3, **masks}.items():
        kind = schema.TYPE_FP32 if name in masks else schema.TYPE_INT64
        config.input.add(name=name, data_type=kind, dims=[-1] * rank, optional=name != INPUT)

    outputs = {task: [-1] if task == LOSS else [-1, -1] for task in model.task_outputs}
    if NEXT_WORD in outputs:
        outputs |= {score: [-1, -1, -1] for score in WORD_SCORES}
    for layer in model.layers:
        outputs |= {name: [-1, layer.units] for name in (layer.name, peak_of(layer.name))}
        outputs[positions_of(layer.name)] = [-1, -1, layer.units]
    for name, dims in outputs.items():
        config.output.add(name=name, data_type=schema.TYPE_FP32, dims=dims)

    group = schema.ModelInstanceGroup
    config.instance_group.add(count=1, kind=group.KIND_GPU if device == "cuda" else group.KIND_CPU)
    folders = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    python_path = os.pathsep.join(str(Path(each).absolute()) for each in folders if each)
    settings = {HASH: model.hash, "python": sys.executable, "python_path": python_path}
    for key, value in settings.items():
        config.parameters[key].string_value = value
    return config
