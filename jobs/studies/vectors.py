"""The aligned concepts as word vectors, and the clusters of the commonest."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from ...analysis.database import Database
from ...analysis.stage_states import key_of
from ...common import UserError
from ...common.progress import note
from ...concepts.candidates import PHRASE
from ...concepts.words import split_sentences
from ...text.vectors import Vector, read_vectors


def embed_concepts(database: Database, file: Path, encoding: str | None) -> None:
    concepts = database.query("SELECT DISTINCT concept_id, concept, kind FROM alignments")
    words = {row["concept_id"]: _words(row["concept"], row["kind"]) for row in concepts.to_pylist()}
    known = read_vectors(file, {word for each in words.values() for word in each}, encoding)
    vectors = {
        concept_id: np.mean(found, axis=0)
        for concept_id, each in words.items()
        if (found := [known[word] for word in each if word in known])
    }
    if words and not vectors:
        raise UserError(f"{file} has none of the concepts' words. Give vectors of their language.")
    note(f"{file} has no vector for {len(words) - len(vectors):,} of {len(words):,} concepts.")
    database.append("_vectors", pa.table({"concept_id": [*vectors], "vector": [*vectors.values()]}))
    database.record({key_of("vectors", "file"): file.name})
    _cluster(database, vectors)


def _words(concept: str, kind: str) -> list[str]:
    if kind != PHRASE:
        return [concept]
    return [word for sentence in split_sentences(concept) for word in sentence.words]


def _cluster(database: Database, vectors: dict[int, Vector]) -> None:
    from scipy.cluster import hierarchy

    commonest = "SELECT concept_id FROM _last_layer_concepts WHERE rank <= 30 ORDER BY rank"
    leaves = [each for each in database.query(commonest)[0].to_pylist() if each in vectors]
    if len(leaves) < 2:
        return
    merges = hierarchy.linkage([vectors[each] for each in leaves], "centroid", "euclidean")
    nodes = np.arange(len(leaves) + len(merges))
    place = hierarchy.leaves_list(merges).argsort()
    first = {"concept_id": leaves, "place": place, "size": [1] * len(leaves)}
    rest = dict(zip(("left_node", "right_node", "distance", "size"), merges.T, strict=True))
    database.append("_dendrogram", pa.table({"node": nodes[: len(leaves)], **first}))
    database.append("_dendrogram", pa.table({"node": nodes[len(leaves) :], **rest}))
