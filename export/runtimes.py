"""Choosing a runtime, and making a source into a model of it."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ..common import UserError
from ..common.errors import first_line, require_extra
from ..common.files import PathLike
from ..common.progress import note
from ..serving.model import Model
from ..serving.session import RUNTIME_ERRORS
from ..text.tokenizers import Tokenizer
from .parity import check_parity
from .passes.means import average_layers
from .sources.loader import load_source
from .sources.recurrent import RecurrentSource, recurrent_model
from .sources.source import OnnxLimitError, Source

Runtime = Literal["onnx", "torch"]


class Request(NamedTuple):
    """What to export, and how it reads text."""

    source: Any
    weights: PathLike | None
    tokenizer: Tokenizer | None
    max_length: int | None
    patterns: Sequence[str]
    start: str | None = None


@contextmanager
def open_model(request: Request, runtime: Runtime | None, out: Path | None) -> Iterator[Model]:
    """A checked model, to be saved to `out` inside the block. With no `out`, it is not checked.

    With no `runtime`, it is ONNX unless ONNX cannot hold the model.
    """
    if runtime != "torch" and (model := _onnx_model(request, runtime, out)) is not None:
        yield model
        return
    if request.start is not None:
        raise UserError("--start goes with a recurrent language model, on --runtime onnx.")
    require_extra("torch", "--runtime torch")
    from .torch_runtime.exporter import torch_model

    with torch_model(*request[:-1], out) as model:
        yield model


def _onnx_model(request: Request, runtime: Runtime | None, out: Path | None) -> Model | None:
    """None if PyTorch is to run the model instead."""
    try:
        with _running():
            source = load_source(*request[:-1])
            model = _model(source, out.resolve().name if out else "layers", request.start)
            if out is not None and isinstance(source, Source):
                check_parity(model, source)
            return model
    except OnnxLimitError as error:
        if not _can_be_rebuilt(request.source):
            raise OnnxLimitError(
                f"{error}\nThe PyTorch runtime has no such limit. It takes hf:NAME, or the name "
                "of what builds the module, as package.module:factory."
            ) from error
        if runtime == "onnx":
            raise OnnxLimitError(f"{error}\n--runtime torch has no such limit.") from error
        note(f"{first_line(error)}\nSo it is exported for the PyTorch runtime.")
        return None


def _can_be_rebuilt(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        return not Path(source).is_file()
    library = sys.modules.get("transformers")
    return library is not None and isinstance(source, library.PreTrainedModel)


def _model(source: Source | RecurrentSource, name: str, start: str | None = None) -> Model:
    if isinstance(source, RecurrentSource):
        return recurrent_model(source, name, start)
    if start is not None:
        raise UserError("--start goes with a recurrent language model.")
    return average_layers(source, name)


@contextmanager
def _running() -> Iterator[None]:
    try:
        yield
    except RUNTIME_ERRORS as error:
        raise UserError(
            f"The model's graph does not run: {first_line(error):.400}\nIts layers must take any "
            "batch size, any length up to --max-length, and every id of the tokenizer."
        ) from error
