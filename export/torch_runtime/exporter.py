"""A source as a model of the PyTorch runtime."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ...common import UserError
from ...common.files import PathLike
from ...common.progress import note
from ...common.scratch import scratch_folder
from ...serving.model import Model
from ...serving.pytorch.backend import TorchBackend
from ...serving.pytorch.trust import trust
from ...text.tokenizers import Tokenizer
from ..weights import broken_parameter
from .behaviour import with_behaviour
from .layers import with_layers
from .loader import load_draft


@contextmanager
def torch_model(
    source: Any,
    weights: PathLike | None,
    tokenizer: Tokenizer | None,
    max_length: int | None,
    patterns: Sequence[str],
    out: Path | None,
) -> Iterator[Model]:
    """The model, which can be saved to `out` inside the block. With no `out`, it has only layers.

    Its own weights wait on the disk of `out`, so that saving need not copy them.
    """
    beside = out and next(folder for folder in out.resolve().parents if folder.is_dir())
    with scratch_folder(beside) as scratch:
        draft = load_draft(source, weights, tokenizer, max_length, patterns, scratch)
        if broken := broken_parameter(draft.module):
            note(f"Warning: {broken}")
        note("Finding each layer's units and positions.")
        model = with_layers(draft, out.resolve().name if out else "layers")
        if out is not None:
            note("Checking the model on random texts.")
            model = with_behaviour(model, draft)
        del draft  # it holds the module
        assert model.recipe is not None
        if out is not None and model.recipe.factory is not None:
            _require_repeatable(model)
            trust(model.recipe.factory)
        yield model


def _require_repeatable(model: Model) -> None:
    with closing(TorchBackend(model)) as backend:
        try:
            backend.check(model.layers)
        except UserError as error:
            raise UserError(
                "The factory builds another model each time, even with the same weights. Keep "
                "whatever is random in a parameter or a persistent buffer. Nothing was written."
            ) from error
