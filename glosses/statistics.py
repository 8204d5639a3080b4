"""Reducing a shard's values to statistics that can be merged with those of any other shard.

A shard goes through the model a chunk of texts at a time. Each reducer sees every chunk, and the
chunk is then dropped, so no more than a few chunks of activations ever exist.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..common.arrays import Floats, Integers
from ..common.threads import map_ahead
from .sites import Sites

VALUES_IN_A_CHUNK = 2**24
SITES_IN_A_CHUNK = 8192
BLOCK = 256  # units whose sums are kept, and whose terms are chosen, together

Array = NDArray[Any]
Merge = Callable[[Array, Array], Array]


class Statistic(NamedTuple):
    name: str  # such as "sums.3": up to any dot, it says how to merge it
    array: Array


@dataclass(frozen=True)
class Chunk:
    """Some consecutive texts of a shard."""

    texts: slice
    sites: slice
    edges: Integers  # [texts + 1]: where each text's sites begin in `values`
    values: Floats  # [sites, units]
    tops: Floats  # [texts, units]: each text's highest value
    bottom: Floats  # [units]: the lowest value of all
    broken: int  # values that were NaN or infinite, and are now 0
    terms: Integers  # those that hold somewhere in the chunk
    matrix: sparse.csr_array  # [those terms, sites]


class Reducer(Protocol):
    def add(self, chunk: Chunk) -> None: ...

    def finish(self) -> list[Statistic]: ...


def blocks_of(units: int) -> list[slice]:
    return [slice(first, min(first + BLOCK, units)) for first in range(0, units, BLOCK)]


def runs_of(sites: Sites, size: int) -> Iterator[slice]:
    """Runs of consecutive texts, each with about `size` sites."""
    firsts = np.unique(sites.edges[:-1] // size, return_index=True)[1].tolist()
    return map(slice, firsts, [*firsts[1:], len(sites.counts)])


def reduce_shard(
    values_of: Callable[[slice], Floats],
    units: int,
    sites: Sites,
    matrix: sparse.csr_array,
    reducers: Sequence[Reducer],
    threads: int,
) -> Iterator[Statistic]:
    """`values_of` gives the values of a run of the texts, and `matrix` is [sites, terms].

    Each reducer gets the chunks in order, so that not even rounding depends on the threads.
    """
    runs = runs_of(sites, min(max(VALUES_IN_A_CHUNK // units, 1), SITES_IN_A_CHUNK))
    with ThreadPoolExecutor(threads) as pool:
        for chunk in map_ahead(partial(_chunk, values_of, sites, matrix), runs, threads):
            for adding in [pool.submit(reducer.add, chunk) for reducer in reducers]:
                adding.result()
    for statistics in map_ahead(lambda reducer: reducer.finish(), reducers, threads):
        yield from statistics


def _chunk(
    values_of: Callable[[slice], Floats], sites: Sites, matrix: sparse.csr_array, texts: slice
) -> Chunk:
    edges = sites.edges[texts.start : texts.stop + 1]
    rows, edges = slice(edges[0], edges[-1]), edges - edges[0]
    values, broken = values_of(texts), 0
    tops, bottom = _extremes(values, edges)
    if not (np.isfinite(tops).all() and np.isfinite(bottom).all()):
        broken = int(np.count_nonzero(wrong := ~np.isfinite(values)))
        values[wrong] = 0
        tops, bottom = _extremes(values, edges)
    by_term = matrix[rows].T.tocsr()
    terms = np.flatnonzero(np.diff(by_term.indptr))
    return Chunk(texts, rows, edges, values, tops, bottom, broken, terms, by_term[terms])


def _extremes(values: Floats, edges: Integers) -> tuple[Floats, Floats]:
    tops = np.stack([text.max(axis=0) for text in np.split(values, edges[1:-1])])
    return tops, values.min(axis=0)


class Ranges:
    """Each unit's highest and lowest value, and how many values were not numbers."""

    def __init__(self, units: int) -> None:
        self._highest = np.full(units, -np.inf, np.float32)
        self._lowest = np.full(units, np.inf, np.float32)
        self._broken = 0

    def add(self, chunk: Chunk) -> None:
        self._highest = np.maximum(self._highest, chunk.tops.max(axis=0))
        self._lowest = np.minimum(self._lowest, chunk.bottom)
        self._broken += chunk.broken

    def finish(self) -> list[Statistic]:
        return [
            Statistic("highest", self._highest),
            Statistic("lowest", self._lowest),
            Statistic("broken", np.array(self._broken)),
        ]
