"""Classes of like tokens, by k-means on their embeddings."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from ..common.arrays import Floats, Integers
from .sites import Sites

SIZES = (16, 64, 256, 1024)
TOKENS_PER_CLASS = 4  # at least, on average: a small vocabulary does without the larger sizes
ROUNDS = 8
CONTEXT_TOKENS = 256
CONTEXTS = ((-1,), (1,), (*range(-8, 0), *range(1, 9)))

Classes = dict[str, tuple[str, ...]]
"""For a token's spelling, its class at each size. "64:5" is the fifth of 64 classes."""


def find_classes(
    spellings: Sequence[str], embeddings: Floats, common: Sequence[str], seed: int
) -> Classes:
    """Cluster the `common` tokens, and put each of `spellings` in the classes nearest to it.

    Row i of `embeddings` belongs to `spellings[i]`. They are centred, and compared by cosine.
    """
    rows = {spelling: row for row, spelling in enumerate(spellings)}
    known = [rows[spelling] for spelling in common if spelling in rows]
    sizes = [size for size in SIZES if size * TOKENS_PER_CLASS <= len(known)]
    if not sizes:
        return {}
    vectors = _normalised(embeddings - embeddings[known].mean(axis=0))
    rng = np.random.default_rng(seed % 2**63)
    columns = []
    for size in sizes:
        names = [f"{size}:{number}" for number in range(size)]
        nearest = _nearest(vectors, _centres(vectors[known], size, rng))
        columns.append([names[number] for number in nearest])
    return dict(zip(spellings, zip(*columns, strict=True), strict=True))


def usage_vectors(sites: Sites, common: Sequence[str]) -> Floats:
    """Embeddings of the `common` spellings for a model that has none: how the corpus uses them.

    They are the positive pointwise mutual information with each of the commonest tokens, as the one
    before, as the one after, and anywhere nearby.
    """
    rows = {spelling: row for row, spelling in enumerate(common)}
    row = np.array([*(rows.get(x.spelling, len(rows)) for x in sites.tokens), len(rows)])
    width, own, parts = min(CONTEXT_TOKENS, len(rows)), row[sites.token], []
    for offsets in CONTEXTS:
        others = np.stack([row[sites.neighbour(offset)] for offset in offsets])
        cells = (own * width + others)[(own < len(rows)) & (others < width)]
        counts = np.bincount(cells, minlength=len(rows) * width).reshape(-1, width).astype("f")
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0) / max(len(cells), 1))
        parts.append(_normalised(np.log((counts / (expected + 1e-6)).clip(1))))
    return np.hstack(parts)


def size_of(name: str) -> int:
    """Of how many classes this is one."""
    return int(name.partition(":")[0])


def _centres(vectors: Floats, size: int, rng: np.random.Generator) -> Floats:
    count = len(vectors)
    centres = vectors[rng.choice(count, size, replace=False)]
    for _ in range(ROUNDS):
        cells = _nearest(vectors, centres), np.arange(count)
        members = sparse.csr_array((np.ones(count, np.float32), cells), shape=(size, count))
        centres = _normalised(members @ vectors)
    return centres


def _nearest(vectors: Floats, centres: Floats) -> Integers:
    parts = np.array_split(vectors, -(-len(vectors) // 4096))
    return np.concatenate([(part @ centres.T).argmax(axis=1) for part in parts])


def _normalised(vectors: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    vectors /= lengths.clip(1e-12)[:, None]
    return vectors
