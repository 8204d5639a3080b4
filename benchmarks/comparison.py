"""unitgloss against its peers, in turns, on the same cores, weights and texts.

pip install ".[benchmarks]" && python benchmarks/comparison.py dbpedia14/train.csv.gz
"""

import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import torch

from peers import MODEL, PEERS, UNITS, hooks, read_texts
from pipelines import K, M, good_pipeline, published_procedure
from timing import in_turns, python_process, seconds
from unitgloss.analysis import open_run
from unitgloss.cli.terminal.summary import card
from unitgloss.common.threads import cores
from unitgloss.concepts.parsers.builtin import BuiltinParser
from unitgloss.concepts.words import split_sentences
from unitgloss.jobs import explain, sweep
from unitgloss.serving.graphs.winograd import TILE, WINDOW

PARTS = ("sweep", "job", "memory", "scale", "small")
UNITGLOSS = ("-m", "unitgloss.cli")
LAYER_EDGES = [64, 192, 448]


def compare_sweeps(corpus, texts, db, runs, names):
    """Time the sweep against each peer. Return the tuned peers by name, the fastest first."""
    ours = activations_of(sweep(MODEL, corpus, db, overwrite=True), len(texts))
    print(f"database: {db.stat().st_size / ours.size:.2f} bytes an activation")
    # Neighbours in length, so that the sample batches as the whole corpus does.
    by_length = np.argsort([len(text) for text in texts], kind="stable")
    sample = by_length[np.arange(len(texts)) % (len(texts) // 6) < 128]
    peers = {name: PEERS[name]() for name in names}

    def theirs(peer):
        results = []
        elapsed = seconds(lambda: results.append(peer(texts)))
        layers = zip(*(np.split(x, LAYER_EDGES, axis=1) for x in (ours, *results)), strict=True)
        error = max(np.abs(a - b).max() / np.ptp(b) for a, b in layers)
        assert error <= 1e-4, error
        return {"seconds": elapsed, "error": error}

    for peer in peers.values():
        peer.tune([texts[index] for index in sample])
    contenders = {
        "unitgloss": lambda: {"seconds": seconds(sweep, MODEL, corpus, db, overwrite=True)}
    }
    results = in_turns(
        contenders | {name: partial(theirs, peer) for name, peer in peers.items()}, runs
    )

    our_seconds = results.pop("unitgloss")["seconds"]
    print(f"sweep, database included: {len(texts) / our_seconds:,.0f} texts a second")
    for name, figures in results.items():
        print(
            f"  {name} (batch {peers[name].batch_size}, {peers[name].workers} at once): "
            f"{len(texts) / figures['seconds']:,.0f} a second, "
            f"ratio {figures['seconds'] / our_seconds:.2f}, "
            f"difference {figures['error']:.1e} of a layer's range"
        )
    peak = matrix_multiply_peak()
    plain, done = (operations(texts, winograd) / our_seconds / peak for winograd in (False, True))
    print(
        f"  of a peak of {peak / 1e9:.0f} GFLOP/s: {done:.0%} done, "
        f"worth {plain:.0%} in plain convolutions"
    )
    return {name: peers[name] for name in sorted(results, key=lambda n: results[n]["seconds"])}


def compare_memory(corpus, db, peers):
    """Measure the peak memory of each sweep, in a process of its own."""
    commands = {"unitgloss": [*UNITGLOSS, "sweep", MODEL, corpus, "--db", db, "--overwrite"]}
    for name, peer in peers.items():
        script = Path(__file__).with_name("peers.py")
        commands[name] = [script, name, corpus, str(peer.batch_size), str(peer.workers)]
    for name, command in commands.items():
        print(f"peak memory, {name}: {python_process(*command)['megabytes']:.0f} MB")


def compare_jobs(corpus, texts, db, runs, peer):
    answers = {}
    replica_peer = copy(peer)  # tuned again, for texts that all have one length
    length = round(np.mean([len(text) for text in texts]))
    replica_peer.tune([text[:length] for text in texts if len(text) >= length][:512])

    def ours():
        total = seconds(explain, MODEL, corpus, db, overwrite=True)
        with open_run(db) as run:
            stages = {
                key.split(".")[1]: float(value)
                for key, value in run.settings.items()
                if key.endswith(".seconds")
            }
        evidence = stages.pop("evidence") + stages.pop("examples")  # the others have no such step
        return {"total": total - evidence, **stages, "and evidence": evidence}

    def theirs():
        total = seconds(lambda: answers.update(good=good_pipeline(peer, replica_peer, texts)))
        return {"total": total, **answers["good"][1]}

    our, their = in_turns({"unitgloss": ours, "good": theirs}, runs).values()
    with open_run(db) as run:
        table = run.sql("""
            SELECT doa, inclusion FROM alignments JOIN selectivity USING (layer, unit)
            WHERE rank = 1 ORDER BY layer, unit
        """)
    found = np.stack([column.to_numpy() for column in table.columns], axis=1)
    agree = np.isclose(found, answers["good"][0], rtol=0, atol=1e-4, equal_nan=True).all(axis=1)
    tied = tied_units(db, len(texts))
    assert agree.mean() > 0.99
    units = list(range(30, UNITS, 120))
    best, published = published_procedure(hooks(), texts, activations_of(db, len(texts)), units)
    np.testing.assert_allclose(best, found[units, 0], atol=1e-4)

    print("explain, seconds: " + ", ".join(f"{name} {value:.1f}" for name, value in our.items()))
    print(f"  evidence adds {our['and evidence'] / our['total']:.0%}")
    print(f"  good PyTorch pipeline: {agree.sum()} of {UNITS} units agree")
    print(f"    of the others, {(tied & ~agree).sum()} have a tie for the last top text or concept")
    for name in ("replicate", "total"):
        print(f"    {name}: {their[name]:.1f} s, ratio {their[name] / our[name]:.2f}")
    print(
        f"  published procedure, from {len(units)} units: {published:.0f} s, "
        f"ratio {published / our['total']:.1f}"
    )


def compare_scales(texts, folder, runs):
    """Time whole processes, on the corpus and on ten numbered copies of it."""

    def run(copies):
        path = folder / f"{copies}.txt"
        path.write_text("".join(f"{n} {text}\n" for n in range(copies) for text in texts), "utf-8")
        db = folder / "scale.duckdb"
        return python_process(*UNITGLOSS, "sweep", MODEL, path, "--db", db, "--overwrite")

    one, ten = in_turns({copies: partial(run, copies) for copies in (1, 10)}, runs).values()
    for key in one:
        print(
            f"sweep's {key}: {one[key]:.0f}; with 10 times the texts {ten[key]:.0f}, "
            f"ratio {ten[key] / one[key]:.2f}"
        )


def time_small_things(texts, db):
    sentences = [sentence for text in texts[:300] for sentence in split_sentences(text)]
    sentences = list(filter(BuiltinParser().fits, sentences))  # a job would split the others
    rate = median(len(sentences) / seconds(BuiltinParser().parse, sentences) for _ in range(3))
    print(f"built-in parser: {rate:.0f} sentences a second on one core")
    with open_run(db) as run:
        top = "SELECT text FROM top_texts JOIN texts USING (text_id) WHERE layer = ? AND unit = ?"
        queries = {"top texts": partial(run.sql, top), "card": lambda *unit: [*card(run, *unit)]}
        for name, query in queries.items():
            elapsed = median(seconds(query, "block3", unit) for unit in range(9))
            print(f"a unit's {name}: {1000 * elapsed:.0f} ms")
    elapsed = median(python_process(*UNITGLOSS, "--help")["seconds"] for _ in range(9))
    print(f"unitgloss --help: {elapsed:.2f} s")


def tied_units(db, texts):
    """Whether rounding could change each unit's top texts or concepts."""
    ranked = -np.sort(-activations_of(db, texts), axis=0)
    with open_run(db) as run:
        best = run.sql(
            "SELECT max(doa, ?) FROM doa GROUP BY layer, unit ORDER BY layer, unit", M + 1
        )
    doa = np.array(best[0].to_pylist())
    return (ranked[K - 1] - ranked[K] < 1e-5) | (doa[:, M - 1] - doa[:, M] < 1e-5)


def activations_of(db, texts):
    with open_run(db) as run:
        values = run.sql("SELECT activation FROM activations ORDER BY text_id, layer, unit")
    return values["activation"].to_numpy().reshape(texts, UNITS)


def operations(texts, winograd):
    """Multiplications and additions in the convolutions' products."""
    lengths = np.array([min(len(text), 1014) for text in texts])
    total = 6 * 16 * 64 * lengths.sum()
    for stage, (first, second) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)]):
        positions = -(-lengths // 2**stage)
        products = WINDOW * -(-positions // TILE) if winograd else 3 * positions
        total += 2 * (first + second) * second * products.sum()
    return total


def matrix_multiply_peak(size=1024):
    """float32 operations a second, on all cores, by the better of NumPy's and PyTorch's BLAS."""
    torch.set_num_threads(1)
    tensor = torch.rand(size, size)
    array = tensor.numpy()
    with ThreadPoolExecutor(cores()) as pool:
        by_torch = min(
            seconds(lambda: list(pool.map(tensor.mm, [tensor] * cores()))) for _ in range(20)
        )
    by_numpy = min(seconds(np.dot, array, array) for _ in range(40))
    return 2 * size**3 * max(cores() / by_torch, 1 / by_numpy)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    arguments = parser.parse_args()
    corpus, runs, parts = arguments.corpus, arguments.runs, arguments.parts
    sys.stdout.reconfigure(line_buffering=True)
    texts = read_texts(corpus)
    print(f"{MODEL}, {len(texts):,} texts, {cores()} cores, median of {runs} turns")

    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder, "run.duckdb")
        if {"sweep", "job", "memory"} & set(parts):
            peers = compare_sweeps(corpus, texts, db, runs, arguments.peers)
        if "job" in parts:
            compare_jobs(corpus, texts, db, runs, next(iter(peers.values())))
        if "small" in parts:
            time_small_things(texts, explain(MODEL, corpus, db))
        if "memory" in parts:
            compare_memory(corpus, db, peers)
        if "scale" in parts:
            compare_scales(texts, Path(folder), runs)


if __name__ == "__main__":
    main()
