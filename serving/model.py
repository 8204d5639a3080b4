"""A model directory: a manifest, with a stored graph or PyTorch weights, in Triton's layout."""

import json
import re
import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from ..common import UserError
from ..common.arrays import Integers
from ..common.errors import require_unit
from ..common.files import PathLike, read_versioned_json, write_json
from ..common.hashes import fingerprint
from ..common.options import comma_listed
from ..common.unit_lists import UnitList, parse_units
from ..text.tokenizers import Tokenizer, tokenizer_from_json
from ..text.tokenizers.unknown import unknown_share
from .pytorch.recipe import Recipe

FORMAT_VERSION = 2  # version 1 has no `torch` entry
MANIFEST = "unitgloss.json"
GRAPH = Path("1", "model.onnx")
INPUT = "tokens"
LOGITS = "logits"  # a classifier gives these: [batch, classes]
TARGET, LOSS = "target", "loss"  # a translator takes [batch, target length], and gives [batch]
NEXT_WORD = "next_word"  # a language model's logits after the last token: [batch, vocabulary]
VALUE = "value"  # what a recurrent network computes of a text: [batch, 1]
BLOCK_LAYER = re.compile(r"(attention|ffn|residual)(\d+)")  # the names of a transformer's layers
IR_VERSION = 10  # newer ones do not load in Triton's containers
OPSET = 18

BUNDLED = Path(__file__).parent.parent / "model_repository"


@dataclass(frozen=True)
class Layer:
    """The graph's output `name` is `tensor` averaged over its positions: [batch, units]."""

    name: str
    units: int
    tensor: str
    channel_axis: int
    stride: int  # position p is centred on token offset + p * stride
    offset: int
    source: str  # what `tensor` is cut from, and what the rest of the model reads
    source_axis: int  # its channel axis
    # How one job reads the layer. These two are not stored with the model.
    chosen: tuple[int, ...] | None = None  # the units that it is limited to
    pool: str = "mean"  # or "max": what makes a text's activation of those at its positions

    @property
    def analysed(self) -> Sequence[int]:
        return range(self.units) if self.chosen is None else self.chosen

    @property
    def computed_from(self) -> tuple["Layer", ...]:
        """The layers that a backend must give for this one. A dictionary's are others."""
        return (self,)

    def to_json(self) -> dict[str, Any]:
        return {key: x for key, x in asdict(self).items() if key not in ("chosen", "pool")}

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> Self:
        implied = {"offset": 0, "source": entry["tensor"], "source_axis": entry["channel_axis"]}
        return cls(**implied | entry)


@dataclass(frozen=True)
class Model:
    name: str
    graph_bytes: bytes = field(repr=False)  # empty if it has a `recipe`
    tokenizer: Tokenizer
    layers: tuple[Layer, ...]  # in the order in which the graph computes them
    default_layers: tuple[str, ...]
    task_outputs: tuple[str, ...]
    min_length: int
    max_length: int
    classes: tuple[str, ...]
    origin: dict[str, Any]
    target_tokenizer: Tokenizer | None = None  # of a translator
    min_head_length: int = 1  # a head may need longer texts than the layers do
    cell: str | None = None  # of a network that has its states and gates as layers
    recipe: Recipe | None = field(default=None, repr=False)  # of a model that runs in PyTorch

    @cached_property
    def hash(self) -> str:
        """Covers all that decides a text's activations."""
        reading = [self.tokenizer.to_json(), self.min_length, self.max_length]
        stored = self.graph_bytes if self.recipe is None else self.recipe.identity()
        return fingerprint(stored, json.dumps(reading, sort_keys=True))

    @cached_property
    def class_count(self) -> int:
        """0 for a model without logits. A single logit decides between two classes."""
        if LOGITS not in self.task_outputs:
            return 0
        if self.recipe is not None:
            return max(self.recipe.classes, 2)
        [logits] = (output for output in self.stored_graph().graph.output if output.name == LOGITS)
        return max(int(logits.type.tensor_type.shape.dim[1].dim_value), 2)

    @property
    def class_names(self) -> tuple[str, ...]:
        """Classes that the export did not name go by their numbers."""
        return self.classes or tuple(map(str, range(self.class_count)))

    @property
    def is_causal_transformer(self) -> bool:
        """Whether it is a language model that is not recurrent."""
        return self.cell is None and NEXT_WORD in self.task_outputs

    @property
    def start_tokens(self) -> list[int]:
        """What a causal model reads before a text, as its first position is an outlier.

        A recurrent network has read its own already, and begins in the state that follows them.
        """
        return [] if self.cell else list(self.origin.get("start") or ())

    @property
    def is_transformer(self) -> bool:
        """Whether it is a Hugging Face model, or the untrained twin of one."""
        return bool(self.origin.get("like", self.origin.get("architecture")) == "transformers")

    def min_length_for(self, outputs: Sequence[str]) -> int:
        needs_head = set(outputs) & set(self.task_outputs)
        return max(self.min_length, self.min_head_length if needs_head else 1)

    def seen(self, text: str) -> str:
        """As much of a text as the model reads."""
        tokens = self.tokenizer.encode([text], self.max_length)
        if not tokens.lengths[0]:
            raise UserError("That text gives the model no token.")
        return text[: tokens.seen[0]]

    def unknown_share(self, text: str) -> float:
        """Of the tokens that the model reads of a text, the share that it does not know."""
        return unknown_share(self.tokenizer, text, self.max_length)

    def stored_graph(self) -> onnx.ModelProto:
        """A fresh copy, which the caller may change."""
        assert self.recipe is None, "a model of the PyTorch runtime has no graph"
        return onnx.load_model_from_string(self.graph_bytes)

    def select_layers(self, names: str | Sequence[str] | None) -> tuple[Layer, ...]:
        """The layers named in a list or between commas; "all"; or None for the default ones."""
        known = [layer.name for layer in self.layers]
        if names == "all":
            return self.layers
        wanted = self.default_layers if names is None else comma_listed(names)
        if unknown := [name for name in wanted or [""] if name not in known]:
            raise UserError(
                f'{self.name} has no layer "{unknown[0]}". Its layers are {", ".join(known)}.'
            )
        return tuple(layer for layer in self.layers if layer.name in wanted)

    def select_units(
        self, layers: str | Sequence[str] | None, units: UnitList | None
    ) -> tuple[tuple[Layer, ...], str | None]:
        """The layers that `--layers` or `--units` stands for, and the latter in one spelling."""
        if units is None:
            return self.select_layers(layers), None
        if layers is not None:
            raise UserError("--units names its own layers. Leave out --layers.")
        named = parse_units(units)
        chosen = self.select_layers(list(named))
        for layer in chosen:
            for unit in named[layer.name]:
                require_unit(layer.name, unit, layer.units)
        chosen = tuple(replace(layer, chosen=tuple(named[layer.name])) for layer in chosen)
        return chosen, spelled_units(chosen)

    def save(self, directory: Path) -> None:
        (directory / GRAPH).parent.mkdir(parents=True)
        manifest = {
            "format_version": FORMAT_VERSION,
            "layers": [layer.to_json() for layer in self.layers],
            "default_layers": self.default_layers,
            "task_outputs": self.task_outputs,
            "min_length": self.min_length,
            "min_head_length": self.min_head_length,
            "max_length": self.max_length,
            "classes": self.classes,
            "origin": self.origin,
            "tokenizer": self.tokenizer.to_json(),
        }
        if self.target_tokenizer is not None:
            manifest["target_tokenizer"] = self.target_tokenizer.to_json()
        if self.cell is not None:
            manifest["cell"] = self.cell
        if self.recipe is None:
            (directory / GRAPH).write_bytes(self.graph_bytes)
        else:
            self.recipe.weights.save(directory)
            manifest["torch"] = self.recipe.to_json()
        write_json(directory / MANIFEST, manifest)


def spelled_units(layers: Sequence[Layer]) -> str | None:
    """The layers' chosen units as `--units` takes them, or None if the layers are whole."""
    return ",".join(f"{x.name}:{unit}" for x in layers for unit in x.chosen or ()) or None


def analysed_columns(layers: Sequence[Layer]) -> Integers:
    """Where the units that are analysed lie, when the whole layers stand side by side."""
    firsts = np.cumsum([0, *(layer.units for layer in layers)])
    return np.concatenate(
        [np.add(x.analysed, first) for x, first in zip(layers, firsts, strict=False)]
    )


def load_model(model: PathLike) -> Model:
    """Read a model directory, or a model by name from ./model_repository or the bundled ones."""
    directory = _find(Path(model))
    manifest = read_versioned_json(directory / MANIFEST, FORMAT_VERSION)
    target = manifest.get("target_tokenizer")
    try:
        recipe = Recipe.from_json(manifest["torch"], directory) if "torch" in manifest else None
        loaded = Model(
            name=directory.resolve().name,
            graph_bytes=b"" if recipe else (directory / GRAPH).read_bytes(),
            tokenizer=tokenizer_from_json(manifest["tokenizer"]),
            layers=tuple(map(Layer.from_json, manifest["layers"])),
            default_layers=tuple(manifest["default_layers"]),
            task_outputs=tuple(manifest["task_outputs"]),
            min_length=manifest["min_length"],
            max_length=manifest["max_length"],
            classes=tuple(manifest["classes"]),
            origin=manifest["origin"],
            target_tokenizer=tokenizer_from_json(target) if target else None,
            min_head_length=manifest.get("min_head_length", 1),
            cell=manifest.get("cell"),
            recipe=recipe,
        )
        if recipe is None:
            outputs = {output.name for output in loaded.stored_graph().graph.output}
        else:
            outputs = set(recipe.readings)
    except (OSError, KeyError, TypeError, AttributeError, DecodeError) as error:
        raise UserError(f"The model in {directory} is damaged. Export it again.") from error
    if not outputs >= {layer.name for layer in loaded.layers}:
        raise UserError(f"The model in {directory} lacks layers of its manifest. Export it again.")
    return loaded


def _find(model: Path) -> Path:
    repositories = (Path("model_repository"), BUNDLED)
    for directory in (model, *(repository / model for repository in repositories)):
        if (directory / MANIFEST).is_file():
            return directory
    if str(model).startswith("hf:"):
        command = f"unitgloss export {shlex.quote(str(model))} --out DIR"
        raise UserError(f"Export {model} first, with `{command}`. Then give DIR as the model.")
    if model.exists():
        raise UserError(f"{model} is not a model directory. Make one with `unitgloss export`.")
    names = {found.parent.name for root in repositories for found in root.glob(f"*/{MANIFEST}")}
    raise UserError(f"There is no model {model}. Give a folder, or {' or '.join(sorted(names))}.")
