"""The whole job on a peer: as a good engineer would write it, and as it was published."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from peers import UNITS
from unitgloss.common.threads import cores
from unitgloss.concepts.candidates import find_candidates
from unitgloss.concepts.matcher import Matcher
from unitgloss.concepts.morphemes import load_morphemes
from unitgloss.concepts.parsers import load_parser

K, M = 10, 3


def candidates_of(texts):
    """The texts' candidates, found with unitgloss's parser and morphemes on all cores."""
    parser, morphemes = load_parser("builtin"), load_morphemes()
    size = min(-(-len(texts) // cores()), 64)
    chunks = [texts[start : start + size] for start in range(0, len(texts), size)]
    with ThreadPoolExecutor(cores()) as pool:
        found = pool.map(lambda chunk: find_candidates(chunk, parser, morphemes, str.lower), chunks)
        return [candidates for chunk in found for candidates in chunk]


def merged(candidates):
    kinds = {}
    for wanted in ("morpheme", "phrase", "word"):
        kinds |= {
            concept: kind for each in candidates for concept, kind in each.items() if kind == wanted
        }
    return kinds


def replicated(concept, length):
    return " ".join([concept] * (length // len(concept) + 1))[:length]


def good_pipeline(peer, replica_peer, texts):
    """Batched, each text parsed once and each distinct candidate run once.

    Returns the activations, each unit's best DoA and inclusion selectivity, and the seconds of the
    stages that run the model or the parser.
    """
    texts, seconds = [text[:1014] for text in texts], {}
    length = round(np.mean([len(text) for text in texts]))
    started = time.perf_counter()
    activations = peer(texts)
    seconds["sweep"] = time.perf_counter() - started

    top = np.argpartition(-activations, K, axis=0)[:K].T
    parsed = np.unique(top).tolist()
    started = time.perf_counter()
    by_text = dict(zip(parsed, candidates_of([texts[i] for i in parsed]), strict=True))
    seconds["parse"] = time.perf_counter() - started
    by_unit = [merged([by_text[i] for i in row]) for row in top.tolist()]
    replicas = {c: replicated(c, length) for c in {c for kinds in by_unit for c in kinds}}
    rows = {replica: row for row, replica in enumerate(set(replicas.values()))}
    started = time.perf_counter()
    doa = replica_peer(list(rows), length)
    seconds["replicate"] = time.perf_counter() - started

    aligned = []
    for unit, kinds in enumerate(by_unit):
        shortest = {replicas[c]: c for c in sorted(kinds, key=lambda c: (len(c), c), reverse=True)}
        best = sorted(shortest, key=lambda replica: -doa[rows[replica], unit])[:M]
        aligned.append([(shortest[replica], kinds[shortest[replica]]) for replica in best])
    concepts = {concept: i for i, concept in enumerate({c for each in aligned for c in each})}
    alone = replica_peer([concept for concept, _ in concepts])
    contains = np.zeros((len(concepts), len(texts)), bool)
    contains[
        Matcher(*zip(*concepts, strict=True)).occurrences([text.lower() for text in texts])
    ] = True

    sample = np.random.default_rng(0).permutation(len(texts))[:1000]
    results = []
    for unit, values in enumerate(activations.T):
        own = [concepts[concept] for concept in aligned[unit]]
        has = contains[own].any(axis=0)
        scores = [doa[rows[replicas[concept]], unit] for concept, _ in aligned[unit]]
        means = np.array(
            [np.mean(x) for x in (scores, alone[own, unit], values[has], values[sample])]
        )
        selectivity = (
            (means - values[~has].mean()) / np.ptp(values) if not has.all() else means * np.nan
        )
        results.append((scores[0], selectivity[2]))
    return activations, np.array(results), seconds


def published_procedure(peer, texts, activations, units):
    """For each of `units`: parse its top texts, and run its candidates one at a time.

    Returns their best DoA, and the seconds that all units would take. The sweep and selectivity
    are not counted, and nor is any padding.
    """
    peer.batch_size = 1
    length = round(np.mean([min(len(text), 1014) for text in texts]))
    started, best = time.perf_counter(), []
    for unit in units:
        top = [texts[i][:1014] for i in np.argsort(-activations[:, unit])[:K]]
        replicas = [replicated(concept, length) for concept in merged(candidates_of(top))]
        best.append(peer(replicas, length)[:, unit].max())
    return np.array(best), (time.perf_counter() - started) * UNITS / len(units)
