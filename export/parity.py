"""Holding an exported model to its source. Exporters can freeze a size without saying so."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common import UserError
from ..serving.graphs.parity import TOLERANCE, scale_of
from ..serving.model import INPUT, Model
from ..serving.session import Arrays
from .passes.tensor_samples import BATCH, Inspector, Part, least
from .sources.source import Source

TRIALS = ((2, 0), (4, 1), (5, 14), (2, 63), (3, 200))  # texts, and tokens beyond the fewest


def check_parity(model: Model, source: Source) -> None:
    """Fail unless the graph gives what its source gives, and each text what it would get alone."""
    stored = model.stored_graph()
    _compare(source, source.witnesses, model.min_length)
    _compare_alone(Part(stored, (layer.name for layer in model.layers)), source, model.min_length)
    if model.task_outputs:
        outputs = [output.name for output in source.graph.graph.output]
        _compare(source, {name: name for name in outputs}, model.min_head_length)
        _compare_alone(Part(stored, model.task_outputs), source, model.min_head_length)


def min_length(source: Source, inspector: Inspector, tensors: Collection[str]) -> int:
    """The fewest tokens that both the inspector and the source's `tensors` take."""

    def both_take(length: int) -> bool:
        inputs = source.feed.sample(BATCH, length)
        return inspector.takes(length) and source.reference(inputs, tensors).keys() >= set(tensors)

    return min(least(1, source.feed.max_length, both_take), source.feed.max_length)


def _compare(source: Source, tensors: dict[str, str], shortest: int) -> None:
    part = Part(source.graph, tensors.values())
    for inputs in _trials(source, shortest):
        found, expected = part(inputs), source.reference(inputs, tensors.values())
        for name, tensor in tensors.items():
            if tensor not in expected or not _agree(found[tensor], expected[tensor]):
                raise _mismatch(name, inputs, "use dropout, or read the length as a Python number")


def _compare_alone(part: Part, source: Source, shortest: int) -> None:
    for inputs in _trials(source, shortest):
        alone = part({name: values[-1:] for name, values in inputs.items()})
        for name, together in part(inputs).items():
            if not _agree(together[-1:], alone[name]):
                raise _mismatch(name, inputs, "mix the texts of a batch, or take [length, batch]")


def _trials(source: Source, shortest: int) -> Iterator[Arrays]:
    longest = source.feed.max_length
    for batch, extra in (*TRIALS, (BATCH, longest)):
        yield source.feed.sample(batch, min(shortest + extra, longest))


def _mismatch(name: str, inputs: Arrays, suspicion: str) -> UserError:
    batch, length = inputs[INPUT].shape
    return UserError(
        f"The export does not match its source: {name} differs for {batch} texts of {length} "
        f"tokens. Does the model {suspicion}? Nothing was written."
    )


def _agree(found: NDArray[Any], expected: NDArray[Any]) -> bool:
    expected = expected.astype(np.float64)
    return found.shape == expected.shape and np.allclose(
        found, expected, rtol=0, atol=TOLERANCE * scale_of(expected), equal_nan=True
    )
