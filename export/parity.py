"""Checking an exported model against its source. Tracing can freeze a size without saying so."""

from collections.abc import Collection, Iterator
from itertools import chain
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from ..common import UserError
from ..common.progress import Progress, note
from ..serving.graphs.parity import TOLERANCE, agree
from ..serving.model import INPUT, Model
from ..serving.session import Arrays
from .passes.tensor_samples import BATCH, Inspector, Part, least
from .sources.source import OnnxLimitError, Source
from .weights import broken_initializer

TRIALS = ((2, 0), (4, 1), (5, 14), (2, 63), (3, 200))  # texts, and tokens beyond the fewest
ROUNDING = 2e-3  # float32 can be this far off, as in the last blocks of pythia-70m


def check_parity(model: Model, source: Source) -> None:
    """Fail unless the graph gives what its source gives, and each text what it would get alone."""
    stored = model.stored_graph()
    checks = [
        _compare(source, source.witnesses, model.min_length),
        _compare_alone(stored, [layer.name for layer in model.layers], source, model.min_length),
    ]
    if model.task_outputs:
        outputs = {output.name: output.name for output in source.graph.graph.output}
        checks += [
            _compare(source, outputs, model.min_head_length),
            _compare_alone(stored, model.task_outputs, source, model.min_head_length),
        ]
    broken = broken_initializer(source.graph)
    with Progress("check", "batches", len(checks) * (len(TRIALS) + 1)) as progress:
        for mismatch in chain(*checks):
            if mismatch:
                raise UserError(f"{broken} Nothing was written.") if broken else mismatch
            progress.advance(1)
    if broken:
        note(f"Warning: {broken}")


def min_length(source: Source, inspector: Inspector, tensors: Collection[str]) -> int:
    """The fewest tokens for which both the graph and its source compute all of `tensors`."""

    def both_take(length: int) -> bool:
        inputs = source.feed.sample(BATCH, length)
        return inspector.takes(length) and source.reference(inputs, tensors).keys() >= set(tensors)

    return min(least(1, source.feed.max_length, both_take), source.feed.max_length)


def _compare(source: Source, tensors: dict[str, str], shortest: int) -> Iterator[UserError | None]:
    """For each trial, how the graph differs from the source, or None."""
    part = Part(source.graph, tensors.values())
    for inputs in _trials(source, shortest):
        found, expected = part(inputs), source.reference(inputs, tensors.values())
        wrong = (
            _difference(name, inputs, found[tensor], expected.get(tensor), source)
            for name, tensor in tensors.items()
            if tensor not in expected or not agree(found[tensor], expected[tensor])
        )
        yield next(wrong, None)


def _compare_alone(
    stored: onnx.ModelProto, outputs: Collection[str], source: Source, shortest: int
) -> Iterator[UserError | None]:
    """For each trial, how a text's values in a batch differ from its values alone, or None."""
    part = Part(stored, outputs)
    for inputs in _trials(source, shortest):
        alone = part({name: values[-1:] for name, values in inputs.items()})
        wrong = (
            UserError(_mismatch(name, inputs, "mix the texts of a batch, or take [length, batch]"))
            for name, together in part(inputs).items()
            if not agree(together[-1:], alone[name])
        )
        yield next(wrong, None)


def _trials(source: Source, shortest: int) -> Iterator[Arrays]:
    longest = source.feed.max_length
    for batch, extra in (*TRIALS, (BATCH, longest)):
        yield source.feed.sample(batch, min(shortest + extra, longest))


def _difference(
    name: str, inputs: Arrays, found: NDArray[Any], expected: NDArray[Any] | None, source: Source
) -> UserError:
    if expected is not None and np.isnan(expected).any():
        return UserError(f"The model gives NaN in {name}. Does it divide by zero, or overflow?")
    traced = source.origin.get("architecture") != "onnx"  # then PyTorch may still run it
    kind = OnnxLimitError if traced else UserError
    if expected is not None and agree(found, expected, ROUNDING):
        return kind(
            f"The export does not match its source: {name} is close, but not within "
            f"{TOLERANCE:.2%} of its largest value. Does the model amplify rounding errors?"
        )
    return kind(_mismatch(name, inputs, "use dropout, or read the length as a Python number"))


def _mismatch(name: str, inputs: Arrays, suspicion: str) -> str:
    batch, length = inputs[INPUT].shape
    return (
        f"The export does not match its source: {name} differs for {batch} texts of {length} "
        f"tokens. Does the model {suspicion}?"
    )
