"""A trained model with all that is needed to use it, and how it is stored."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import onnx
import torch
from onnx import numpy_helper
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from ..common import UserError
from ..common.errors import first_line
from ..common.files import PathLike, atomic, read_versioned_json, write_json
from ..text.tokenizers import Tokenizer, tokenizer_from_json
from .bytenet.network import ByteNet
from .recurrent.network import RecurrentNetwork
from .vdcnn.network import VDCNN

FORMAT_VERSION = 1
DESCRIPTION = "checkpoint.json"
WEIGHTS = "weights.safetensors"

Architecture = VDCNN | ByteNet | RecurrentNetwork
ARCHITECTURES: dict[str, type[Architecture]] = {
    "vdcnn": VDCNN,
    "bytenet": ByteNet,
    "recurrent": RecurrentNetwork,
}


@dataclass
class Checkpoint:
    module: Architecture
    tokenizer: Tokenizer
    max_length: int
    classes: list[str]
    origin: dict[str, Any]  # "architecture", its "arguments", and a record of the "training"
    target_tokenizer: Tokenizer | None = None  # of a translator

    def save(self, directory: Path) -> None:
        with atomic(directory / WEIGHTS) as draft:
            save_file(self.module.state_dict(), draft)
        description = {
            "format_version": FORMAT_VERSION,
            "tokenizer": self.tokenizer.to_json(),
            "max_length": self.max_length,
            "classes": self.classes,
            "origin": self.origin,
        }
        if self.target_tokenizer is not None:
            description["target_tokenizer"] = self.target_tokenizer.to_json()
        write_json(directory / DESCRIPTION, description)

    @classmethod
    def load(cls, directory: PathLike) -> Self:
        """Read the folder that `unitgloss train` wrote."""
        path = Path(directory)
        if not (path / DESCRIPTION).exists():
            raise UserError(f"{path} holds no finished training: it has no {DESCRIPTION}.")
        description = read_versioned_json(path / DESCRIPTION, FORMAT_VERSION)
        try:
            module = build_module(description["origin"])
            module.load_state_dict(load_file(path / WEIGHTS))
        except (SafetensorError, RuntimeError, KeyError) as error:
            raise UserError(f"The checkpoint in {path} is damaged: {first_line(error)}") from error
        for name in description.keys() & {"tokenizer", "target_tokenizer"}:
            description[name] = tokenizer_from_json(description[name])
        return cls(module.eval(), **description)


def build_module(origin: dict[str, Any]) -> Architecture:
    return ARCHITECTURES[origin["architecture"]](**origin["arguments"])


def module_from_graph(graph: onnx.ModelProto, origin: dict[str, Any]) -> Architecture:
    """Rebuild a module from its exported graph, whose weights keep their PyTorch names."""
    module = build_module(origin)
    stored = {tensor.name: tensor for tensor in graph.graph.initializer}
    weights = module.state_dict()
    for name in weights:
        if not name.endswith("num_batches_tracked"):
            weights[name] = torch.tensor(numpy_helper.to_array(stored[name]))
    module.load_state_dict(weights)
    return module.eval()
