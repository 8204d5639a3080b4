"""A recurrent network as a model that gives every state and gate, at every step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...common import UserError
from ...common.arrays import Floats, Integers
from ...serving.graphs.edits import keep_outputs
from ...serving.graphs.parity import TOLERANCE, scale_of
from ...serving.graphs.recurrence import LAST_STATE, layers_of, recurrent_graph
from ...serving.model import INPUT, NEXT_WORD, Model
from ...serving.network import WARM_STATE, Network
from ...text.sentences import END
from ...text.tokenizers import Tokenizer
from ..passes.tensor_samples import Part
from ..weights import broken_weight

SENTENCE = "This is the end of the story ."
BORDERS = (END, "</s>", "<s>", "<bos>")  # tokens that go between two sentences, in order
TRIALS = ((2, 1), (1, 7), (3, 30))  # texts, and their length


@dataclass(frozen=True)
class RecurrentSource:
    network: Network
    tokenizer: Tokenizer
    max_length: int
    task: str
    origin: dict[str, Any]

    reference: Callable[[Integers], Floats]
    """The model as the user gave it, from a state of zeros: its outputs after the last token."""


def recurrent_model(source: RecurrentSource, name: str, start: str | None = None) -> Model:
    """Build and check the model. It reads each text from the state that `start` leaves."""
    tokens = (
        _start(source.tokenizer, start) if start is not None or source.task == NEXT_WORD else []
    )
    network = _starting(source.network, np.zeros(source.network.width, np.float32))
    if tokens:
        part = Part(recurrent_graph(network, source.task), [LAST_STATE])
        network = _starting(network, part({INPUT: np.array([tokens])})[LAST_STATE][0])
    if not gives_the_same(replace(source, network=network), tokens):
        cause = broken_weight(network.weights.items()) or "The export does not match its source."
        raise UserError(f"{cause} Nothing was written.")
    layers = layers_of(network)
    outputs = [*(layer.name for layer in layers), source.task]
    return Model(
        name=name,
        graph_bytes=keep_outputs(
            recurrent_graph(network, source.task), outputs
        ).SerializeToString(),
        tokenizer=source.tokenizer,
        layers=layers,
        default_layers=tuple(f"{layer}.h" for layer in network.sizes),
        task_outputs=(source.task,),
        min_length=1,
        max_length=source.max_length,
        classes=(),
        origin=source.origin | {"start": tokens},
        cell=network.cell,
    )


def gives_the_same(source: RecurrentSource, start: Sequence[int] = ()) -> bool:
    """Whether the network gives, on random texts, what the reference gives after `start`."""
    network = source.network
    if not start:
        network = _starting(network, np.zeros(network.width, np.float32))
    part = Part(recurrent_graph(network, source.task), [source.task])
    rng = np.random.default_rng(0)
    for batch, length in TRIALS:
        tokens = rng.integers(source.tokenizer.size, size=(batch, length))
        found = part({INPUT: tokens})[source.task]
        expected = source.reference(
            np.hstack([np.tile(np.array(start, np.int64), (batch, 1)), tokens])
        )
        if found.shape != expected.shape:
            return False
        if source.task == NEXT_WORD:  # the reference may give log-probabilities
            found, expected = (x - x.max(axis=1, keepdims=True) for x in (found, expected))
        if not np.allclose(found, expected, rtol=0, atol=TOLERANCE * scale_of(expected)):
            return False
    return True


def _starting(network: Network, state: Floats) -> Network:
    return Network(network.cell, network.weights | {WARM_STATE: state})


def _start(tokenizer: Tokenizer, text: str | None) -> list[int]:
    """The warm-up's ids. By default SENTENCE, or else a full stop, and then any known BORDERS."""

    def known(text: str) -> list[int]:
        ids: list[int] = tokenizer.encode([text], len(text) * 4 + 1).ids.tolist()
        return [] if tokenizer.unknown in ids else ids

    if text is None:
        borders = [ids[0] for ids in map(known, BORDERS) if len(ids) == 1]
        return (known(SENTENCE) or known(".")) + borders
    if text.strip() and not known(text):
        raise UserError(f'--start "{text}" has a word that the model does not know.')
    return known(text)
