"""Token sequences as a tree, so that what they share is computed once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...common.arrays import Integers

ROOT = 0


@dataclass(frozen=True)
class PrefixTree:
    """A trie. Each node extends its parent's sequence by one token, and is numbered after it."""

    parent: Integers
    token: Integers
    depth: Integers

    @classmethod
    def of(cls, sequences: Sequence[Sequence[int]]) -> tuple[Self, list[list[int]]]:
        """The tree, and the node of each token of each sequence."""
        nodes, paths = {(ROOT, 0, 0): ROOT}, []
        for sequence in sequences:
            node, path = ROOT, []
            for depth, token in enumerate(sequence, 1):
                path.append(node := nodes.setdefault((node, token, depth), len(nodes)))
            paths.append(path)
        return cls(*np.array(list(nodes), np.int64).T), paths

    def __len__(self) -> int:
        return len(self.parent)

    @property
    def read(self) -> Integers:
        """The nodes that have children. A model needs to read only their tokens."""
        return np.setdiff1d(self.parent, [ROOT])

    def paths(self, ends: Integers) -> Integers:
        """The nodes that lead to each of `ends`, as [ends, longest]. ROOT fills a shorter row."""
        paths = np.full((len(ends), self.depth[ends].max(initial=0)), ROOT)
        nodes = ends.copy()
        for depth in range(paths.shape[1], 0, -1):
            here = self.depth[nodes] == depth
            paths[here, depth - 1] = nodes[here]
            nodes[here] = self.parent[nodes[here]]
        return paths

    def ranks(self, nodes: Integers) -> Integers:
        """Each node's index, from 0, among those of `nodes` that have the same parent."""
        order = np.argsort(self.parent[nodes], kind="stable")
        parents, ranks = self.parent[nodes[order]], np.empty_like(order)
        ranks[order] = np.arange(len(nodes)) - np.searchsorted(parents, parents)
        return ranks
