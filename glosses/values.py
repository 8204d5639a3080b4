"""From a model's activations at its positions to the values that glosses predict at sites."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats, Integers
from ..serving.inference import Inference
from ..serving.model import NEXT_WORD, Layer, Model
from ..text.tokenizers import Tokens
from .sites import SiteReader, Sites

LOWEST_RECTIFIED = -0.3  # GELU and SiLU stay above it
PROBES, PROBE_LENGTH = 8, 32  # pairs of texts, and their tokens


@dataclass(frozen=True)
class Units:
    """The units to gloss. Their values have a column each, with the layers side by side."""

    layers: tuple[Layer, ...]
    signed_layers: frozenset[str]  # whose negative activations mean as much as their positive ones
    sparse: bool = False  # they are a dictionary's features, and few fire at a site

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def names(self) -> NDArray[np.str_]:
        """The name of each column's layer."""
        return np.repeat([x.name for x in self.layers], [len(x.analysed) for x in self.layers])

    @cached_property
    def numbers(self) -> Integers:
        return np.concatenate([layer.analysed for layer in self.layers])

    @cached_property
    def signed(self) -> NDArray[np.bool_]:
        return np.isin(self.names, list(self.signed_layers))

    def take(self, columns: Integers) -> Self:
        """Only these columns, which are in increasing order."""
        return self.only(self.names[columns], self.numbers[columns])

    def only(self, names: NDArray[np.str_], numbers: Integers) -> Self:
        """Only the units that have these layers and numbers, which are in order."""
        layers = (replace(x, chosen=tuple(numbers[names == x.name].tolist())) for x in self.layers)
        return replace(self, layers=tuple(layer for layer in layers if layer.chosen))


def site_reader(model: Model) -> SiteReader:
    return SiteReader(model.tokenizer, model.max_length - len(model.start_tokens))


def site_values(
    inference: Inference, texts: Sequence[str], sites: Sites, first: int, units: Units
) -> Floats:
    """[sites, units] for `texts`, which are those of `sites` from the `first` on.

    A site's value is the highest activation among the positions that are centred in it or in the
    space after it, or else the nearest one's. Unless a layer is signed, negatives are set to 0.
    """
    tokens, edges, begins, ends = model_inputs(inference, texts, sites, first)
    values = np.empty((len(begins), len(units)), np.float32)

    def visit(rows: Integers, layers: list[Floats]) -> None:
        here = np.concatenate([np.arange(edges[row], edges[row + 1]) for row in rows])
        text, column = np.arange(len(rows)).repeat(edges[rows + 1] - edges[rows]), 0
        for layer, activations in zip(units.layers, layers, strict=True):
            if len(wanted := layer.analysed) < layer.units:
                activations = activations[:, :, wanted]
            low, count = positions_of_runs(layer, begins[here], ends[here], activations.shape[1])
            order = np.argsort(-count, kind="stable")
            highest = _highest(activations, text[order], low[order], count[order])
            if layer.name not in units.signed_layers:
                np.maximum(highest, 0, out=highest)
            values[here[order], column : (column := column + len(wanted))] = highest

    inference.visit_positions(tokens, units.layers, visit)
    return values


def model_inputs(
    inference: Inference, texts: Sequence[str], sites: Sites, first: int
) -> tuple[Tokens, Integers, Integers, Integers]:
    """What the model reads, where each text's sites begin, and each site's run of its tokens."""
    start = inference.model.start_tokens
    own = inference.encode(texts, inference.model.max_length - len(start))
    edges = sites.edges[first : first + len(texts) + 1]
    begins = sites.first_input[edges[0] : edges[-1]] + len(start)
    edges = edges - edges[0]
    ends = np.roll(begins, -1)
    ends[edges[1:] - 1] = own.lengths + len(start)
    return own.after(start), edges, begins, ends


def positions_of_runs(
    layer: Layer, begins: Integers, ends: Integers, positions: int
) -> tuple[Integers, Integers]:
    """For each run of the model's tokens, its first position in the layer, and how many it has."""
    low, high = (
        (-((layer.offset - edge) // layer.stride)).clip(0, positions) for edge in (begins, ends)
    )
    middle = begins + ends - 1 - 2 * layer.offset  # in half tokens
    nearest = ((middle + layer.stride) // (2 * layer.stride)).clip(0, positions - 1)
    return np.where(high > low, low, nearest), (high - low).clip(1)


def _highest(activations: Floats, text: Integers, low: Integers, count: Integers) -> Floats:
    """The maximum over each run of positions. The longest runs come first."""
    rows, first = activations.reshape(-1, activations.shape[2]), text * activations.shape[1] + low
    highest = rows.take(first, axis=0)
    for step, longer in enumerate(np.searchsorted(-count, -np.arange(1, count[0])).tolist(), 1):
        some = highest[:longer]
        np.maximum(some, rows.take(first[:longer] + step, axis=0), out=some)
    return highest


def probe(inference: Inference, layers: Sequence[Layer]) -> tuple[list[bool], list[bool]]:
    """Whether each layer is signed, and whether it is causal, going by random tokens.

    Texts come in pairs that share their first half. A layer is causal if that half's last position
    is the same within pairs, though it differs between them. Outside a transformer it must differ
    for most units, as those that look ahead may only have been silent. A layer with a stride is
    never causal: a site that has no position of its own may take a later one.
    """
    model = inference.model
    length = min(PROBE_LENGTH, model.max_length)
    ids = np.random.default_rng(0).integers(model.tokenizer.size, size=(PROBES, 2, length))
    ids[:, 1, : length // 2] = ids[:, 0, : length // 2]
    lengths = np.full(2 * PROBES, length)
    texts: dict[int, list[Floats]] = {}

    def visit(rows: Integers, layers: list[Floats]) -> None:
        texts.update({row: [x[index] for x in layers] for index, row in enumerate(rows.tolist())})

    inference.visit_positions(Tokens(ids.ravel(), lengths, lengths), layers, visit)
    signed, causal = [], []
    for depth, layer in enumerate(layers):
        values = np.nan_to_num(np.stack([texts[row][depth] for row in range(2 * PROBES)]))
        neurons = model.is_transformer and _FFN.fullmatch(layer.name)
        signed.append(not neurons and values.min() < max(LOWEST_RECTIFIED, -abs(values.max()) / 2))
        last = np.clip(length // 2 - 1 - layer.offset, 0, values.shape[1] - 1)
        one, other = values[0::2, last], values[1::2, last]
        noise = 1e-4 * np.abs(one).max()
        telling = (np.ptp(one, axis=0) > noise).mean() > (0 if model.is_transformer else 0.5)
        blind = layer.stride == 1 and telling and np.abs(one - other).max() <= noise
        causal.append(NEXT_WORD in model.task_outputs or bool(blind))
    return list(map(bool, signed)), causal


_FFN = re.compile(r"ffn\d+")
