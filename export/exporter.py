"""Exporting a model, and loading one of our own back into PyTorch."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from ..common import UserError
from ..common.files import PathLike, atomic
from ..common.option_types import INT32, File, Folder, Range, Spelling, Switch
from ..common.options import EncodingFlags, checked, comma_listed
from ..serving.model import MANIFEST, Model, load_model
from ..serving.triton.config import CONFIG, triton_config
from ..text.files.lines import read_names
from .passes.heads import name_classes
from .runtimes import Request, Runtime, open_model
from .sources.loader import choose_tokenizer
from .sources.source import matching

if TYPE_CHECKING:
    import torch


class SourceFlags(EncodingFlags, total=False):
    """Reading the source."""

    weights: File | None
    """For a factory: a state_dict, or safetensors."""
    tokenizer: Annotated[Any, Spelling("PATH")]
    """A tokenizer.json or its folder, or a file of words. In Python, also a Hugging Face
    tokenizer, or a list or dict of words."""
    alphabet: Annotated[str | None, Spelling("CHARS")]
    """The characters that the model reads. Their ids start at 2: 0 pads, and 1 is unknown."""
    bytes: Annotated[int | None, Range(0, INT32 - 255), Spelling("ID")]
    """The model reads UTF-8, and byte 0 has this id."""
    lowercase: Switch
    """The model reads lower case."""
    max_length: Annotated[int | None, Range(2, INT32)]
    """The most tokens that it reads. By default the model's own limit, or else 1014."""
    runtime: Runtime | None
    """What runs the model. By default onnx, if it can hold the model."""


@checked
def export_model(
    source: "PathLike | torch.nn.Module",
    out: Folder,
    *,
    layers: Annotated[str | Sequence[str], Spelling("PATTERN,...")] = (),
    class_names: File | Sequence[str] | None = None,
    start: Annotated[str | None, Spelling("TEXT")] = None,
    overwrite: bool = False,
    **reading: Unpack[SourceFlags],
) -> Path:
    """Write a model as a model directory, and return its path.

    The result is checked against the source, and nothing is written if they differ.

    Args:
        source: package.module:factory, hf:NAME_OR_FOLDER, an ONNX file, or a checkpoint that
            unitgloss trained. In Python, also a PyTorch module.
        out: The model directory to write.
        layers: The layers to analyse, such as 'blocks.?'.
        class_names: A file with a name on each line, in the order of the logits. In Python, also
            a list.
        start: What a recurrent language model reads before every text.
        overwrite: Replace the model in `out`.
    """
    directory = Path(out)
    _require_free(directory, overwrite)
    patterns = comma_listed(layers)
    if isinstance(class_names, str | os.PathLike):
        class_names = read_names(class_names, reading["encoding"])
    with open_model(
        _request(source, reading, patterns, start), reading["runtime"], directory
    ) as model:
        model = _analyse_by_default(model, patterns)
        _write(model if class_names is None else name_classes(model, class_names), directory)
    return directory


@checked
def list_layers(source: "PathLike | torch.nn.Module", **reading: Unpack[SourceFlags]) -> Model:
    """Return the model with every layer that `export_model` could take. Nothing is written.

    Args:
        source: As for `export_model`.
    """
    with open_model(_request(source, reading, ["*"]), reading["runtime"], None) as model:
        return model


def load_module(model: PathLike) -> "torch.nn.Module":
    """The PyTorch module of a model that `unitgloss train` made, rebuilt from its directory.

    Args:
        model: A model directory, or a name in model_repository/.
    """
    from ..models.checkpoint import ARCHITECTURES, module_from_graph

    loaded = load_model(model)
    if loaded.origin["architecture"] not in ARCHITECTURES:
        raise UserError(f"{loaded.name} was not trained by unitgloss, so it cannot be rebuilt.")
    if loaded.recipe is not None:
        from ..serving.pytorch import loader

        return loader.load_module(loaded).requires_grad_()
    return module_from_graph(loaded.stored_graph(), loaded.origin)


def _request(
    source: Any, reading: SourceFlags, patterns: list[str], start: str | None = None
) -> Request:
    reader = choose_tokenizer(
        reading["tokenizer"],
        reading["alphabet"],
        reading["bytes"],
        reading["lowercase"],
        reading["encoding"],
    )
    return Request(source, reading["weights"], reader, reading["max_length"], patterns, start)


def _write(model: Model, directory: Path) -> None:
    with atomic(directory) as draft:
        model.save(draft)
        if model.recipe is None:
            (draft / CONFIG).write_text(triton_config(model.stored_graph(), model.hash), "utf-8")
        for kept in directory.glob("*"):  # such as a model card
            if not (draft / kept.name).exists() and kept.name != CONFIG:
                (shutil.copytree if kept.is_dir() else shutil.copy2)(kept, draft / kept.name)


def _require_free(directory: Path, overwrite: bool) -> None:
    if (directory / MANIFEST).exists():
        if not overwrite:
            raise UserError(f"{directory} already holds a model. Give --overwrite to replace it.")
    elif directory.is_file() or any(directory.glob("*")):
        raise UserError(f"{directory} exists and is not a model directory. Choose another --out.")


def _analyse_by_default(model: Model, patterns: Sequence[str]) -> Model:
    names = [layer.name for layer in model.layers]
    for pattern in patterns:
        if not matching(names, [pattern]):
            raise UserError(f'No layer fits "{pattern}". --list-layers shows the choices.')
    return replace(model, default_layers=tuple(matching(names, patterns))) if patterns else model
