"""The values of a dictionary's features at sites, and how well it fits the layer that it reads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..common.arrays import Floats, Integers
from ..serving.dictionaries.layer import FeatureLayer
from ..serving.inference import Inference
from ..serving.model import Layer
from .sites import Sites
from .sparse.firings import best_of_each, ranks_within, rows_of
from .values import model_inputs, positions_of_runs

MOST_FIRINGS, HIGHEST_DENSITY = 256, 0.02  # at a site. Above both, dense sums are the smaller.


class Fit(NamedTuple):
    positions: int
    firings: float  # features that are not 0, at a position
    variance_explained: float  # NaN if it is not known what the dictionary should give


def is_sparse(layer: FeatureLayer, firings: float) -> bool:
    few = firings <= max(MOST_FIRINGS, HIGHEST_DENSITY * layer.units)
    return few and not layer.dictionary.encoder.linear


def feature_values(
    inference: Inference, texts: Sequence[str], sites: Sites, first: int, layer: FeatureLayer
) -> Floats:
    """As `site_values`."""
    site, layers = _at_positions(inference, texts, sites, first, layer.reads.layers)
    values = layer.dictionary.encoder.values(layer.reads.of(layers), np.array(layer.analysed))
    if len(site) == site[-1] + 1:
        return values
    return np.maximum.reduceat(values, np.flatnonzero(ranks_within(site) == 0))


def feature_firings(
    inference: Inference, texts: Sequence[str], sites: Sites, first: int, layer: FeatureLayer
) -> sparse.csr_array:
    """The same as a sparse matrix. A site at which the model broke has a single NaN."""
    site, layers = _at_positions(inference, texts, sites, first, layer.reads.layers)
    x = layer.reads.of(layers)
    broken = np.unique(site[~np.isfinite(x).all(axis=1)])
    x[wrong := np.isin(site, broken)] = 0
    found = layer.dictionary.encoder.firings(x, np.array(layer.analysed))
    row, feature, value = rows_of(found), found.indices, found.data
    kept = np.flatnonzero(~wrong[row])
    if len(site) > site[-1] + 1:  # the highest of each site's positions
        cell = site[row[kept]] * found.shape[1] + feature[kept]
        kept = kept[best_of_each(cell, 1, -value[kept])[0]]
    cells = np.append(site[row[kept]], broken), np.append(feature[kept], np.zeros_like(broken))
    values = np.append(value[kept], np.full(len(broken), np.nan, np.float32))
    return sparse.csr_array((values, cells), shape=(site[-1] + 1, found.shape[1]))


def fit_of(inference: Inference, texts: Sequence[str], sites: Sites, layer: FeatureLayer) -> Fit:
    """Over the positions of these texts at which the model is finite."""
    _, layers = _at_positions(inference, texts, sites, 0, layer.computed_from)
    finite = np.all([np.isfinite(each).all(axis=1) for each in layers.values()], axis=0)
    if not finite.any():
        return Fit(0, 0.0, np.nan)
    layers = {name: each[finite] for name, each in layers.items()}
    output, firings = layer.dictionary.reconstruct(layer.reads.of(layers))
    if layer.writes is None:
        return Fit(len(output), firings, np.nan)
    wanted = layer.writes.of(layers).astype(np.float64)
    variance = wanted.var(axis=0).mean()
    share = 1 - np.square(wanted - output).mean() / variance if variance else np.nan
    return Fit(len(output), firings, share)


def _at_positions(
    inference: Inference, texts: Sequence[str], sites: Sites, first: int, layers: Sequence[Layer]
) -> tuple[Integers, dict[str, Floats]]:
    """A row for each position of each site, in order: its site, and each layer's units there."""
    tokens, edges, begins, ends = model_inputs(inference, texts, sites, first)
    found: list[list[np.ndarray]] = []

    def visit(rows: Integers, outputs: list[Floats]) -> None:
        here = np.concatenate([np.arange(edges[row], edges[row + 1]) for row in rows])
        text = np.arange(len(rows)).repeat(edges[rows + 1] - edges[rows])
        low, count = positions_of_runs(layers[0], begins[here], ends[here], outputs[0].shape[1])
        cells = text.repeat(count), low.repeat(count) + ranks_within(here.repeat(count))
        found.append([here.repeat(count), *(each[cells] for each in outputs)])

    inference.visit_positions(tokens, layers, visit)
    site, *values = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(site, kind="stable")
    return site[order], {x.name: each[order] for x, each in zip(layers, values, strict=True)}
