"""unitgloss against its peers, in turns, on the same cores, weights and texts.

pip install ".[benchmarks]" && python benchmarks/comparison.py dbpedia14/train.csv.gz
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import torch

from peers import FASTEST, HOOKS, MODEL, PEERS, UNITS, read_texts
from pipelines import K, M, good_pipeline, published_procedure
from timing import in_turns, python_process, seconds
from unitgloss.analysis import open_run
from unitgloss.cli.terminal.summary import card
from unitgloss.common.threads import cores
from unitgloss.concepts.morphemes import load_morphemes
from unitgloss.concepts.parsers import load_parser
from unitgloss.export.sources.pytorch.tracer import trace
from unitgloss.jobs import explain, sweep
from unitgloss.serving.graphs.winograd import FEWEST_PAIRS, TILE, WINDOW
from unitgloss.serving.session import Session

PARTS = ("job", "small", "memory", "scale")
UNITGLOSS = ("-m", "unitgloss.cli")
LAYER_EDGES = [64, 192, 448]
MODEL_AND_PARSER = ("sweep", "parse", "replicate")  # the stages that run them


def tuned_peers(texts, names):
    # All the texts of some lengths, so that the sample batches as the whole corpus does.
    sample = [text for text in texts if len(text) % 16 == 0]
    peers = {name: PEERS[name]() for name in names}
    for peer in peers.values():
        peer.tune(sample)
    return peers


def from_cold(function, *arguments, **options):
    """Its seconds, with the parser and the morphemes still to load, as in a new process."""
    load_parser.cache_clear()
    load_morphemes.cache_clear()
    return seconds(function, *arguments, **options)


def compare_jobs(corpus, texts, db, runs, peers, piped):
    """The sweep against each peer, and `explain` against the good pipeline on those in `piped`."""
    length = round(np.mean([len(text) for text in texts]))
    replica_peers = {name: copy(peers[name]) for name in piped}
    for peer in replica_peers.values():  # tuned again, for texts that all have one length
        peer.tune([text[:length] for text in texts if len(text) >= length][:128])
    activations, answers = {}, {}

    def our_job():
        total = from_cold(explain, MODEL, corpus, db, overwrite=True)
        with open_run(db) as run:
            stages = {
                key.split(".")[1]: float(value)
                for key, value in run.settings.items()
                if key.endswith(".seconds")
            }
        outside = 1 - sum(stages[name] for name in MODEL_AND_PARSER) / total
        return {"total": total, "outside": outside, **stages}

    def our_sweep():
        return {"sweep": seconds(sweep, MODEL, corpus, db.with_stem("sweep"), overwrite=True)}

    def their_job(name):
        results = []
        total = from_cold(
            lambda: results.extend(good_pipeline(peers[name], replica_peers[name], texts))
        )
        activations[name], answers[name], stages = results
        return {"total": total, **stages}

    def their_sweep(name):
        return {"sweep": seconds(lambda: activations.update({name: peers[name](texts)}))}

    contenders = {
        name: partial(their_job if name in piped else their_sweep, name) for name in peers
    }
    times = in_turns({"explain": our_job, "sweep": our_sweep, **contenders}, runs)
    ours = activations_of(db, len(texts))
    print_sweeps(texts, times, peers, {name: difference(ours, activations[name]) for name in peers})
    print(f"  database: {db.with_stem('sweep').stat().st_size / ours.size:.2f} bytes an activation")

    our = times["explain"]
    print(f"explain, evidence included: {our.pop('outside'):.1%} outside the model and the parser")
    print("  seconds: " + ", ".join(f"{name} {value:.1f}" for name, value in our.items()))
    for name in piped:
        print(f"  the good pipeline on {name}, which has no evidence:")
        for stage, theirs in times[name].items():
            print(f"    {stage}: {theirs:.1f} s, ratio {theirs / our[stage]:.2f}")
        best = check_answers(db, ours, answers[name])
    units = list(range(30, UNITS, 120))
    found, published = published_procedure(PEERS[HOOKS](), texts, ours, units)
    np.testing.assert_allclose(found, best[units], atol=1e-4)
    print(
        f"  published procedure, scaled up from {len(units)} units: {published:.0f} s, "
        f"ratio {published / our['total']:.1f}"
    )


def print_sweeps(texts, times, peers, differences):
    ours = times["sweep"]["sweep"]
    print(f"sweep, database included: {len(texts) / ours:,.0f} texts a second")
    for name, peer in peers.items():
        theirs = times[name]["sweep"]
        print(
            f"  {name} (batch {peer.batch_size}, {peer.workers} at once): "
            f"{len(texts) / theirs:,.0f} a second, ratio {theirs / ours:.2f}, "
            f"difference {differences[name]:.1e} of a layer's range"
        )
    assert max(differences.values()) <= 1e-4
    peak = matrix_multiply_peak()
    plain, done = (operations(texts, winograd) / ours / peak for winograd in (False, True))
    print(
        f"  of a peak of {peak / 1e9:.0f} GFLOP/s: {done:.0%} done, "
        f"worth {plain:.0%} in plain convolutions"
    )


def difference(ours, theirs):
    """The largest, as a share of its layer's range."""
    layers = zip(*(np.split(x, LAYER_EDGES, axis=1) for x in (ours, theirs)), strict=True)
    return max(np.abs(a - b).max() / np.ptp(b) for a, b in layers)


def check_answers(db, activations, expected):
    """Compare each unit's best DoA and its inclusion selectivity. Returns the former."""
    with open_run(db) as run:
        table = run.sql("""
            SELECT doa, inclusion FROM alignments JOIN selectivity USING (layer, unit)
            WHERE rank = 1 ORDER BY layer, unit
        """)
    found = np.stack([column.to_numpy() for column in table.columns], axis=1)
    agree = np.isclose(found, expected, rtol=0, atol=1e-4, equal_nan=True).all(axis=1)
    tied = tied_units(db, activations) & ~agree
    print(f"    {agree.sum()} of {UNITS} units agree")
    print(f"    of the others, {tied.sum()} have a tie for the last top text or concept")
    assert agree.mean() > 0.99
    return found[:, 0]


def compare_releases(texts, folder, runs, release):
    """The parser and `report`, against those of the `unitgloss` that is in the folder `release`."""
    here, sample = Path(__file__).parent, folder / "texts.json"
    sample.write_text(json.dumps(texts[:: len(texts) // 250 + 1]), "utf-8")

    def parse(**settings):
        command = [sys.executable, here / "parsing.py", sample]
        return {"rate": float(subprocess.check_output(command, env=os.environ | settings))}

    contenders = {"new": parse, "old": partial(parse, PYTHONPATH=str(release))}
    new, old = (figures["rate"] for figures in in_turns(contenders, runs).values())
    print(f"built-in parser: {new:.0f} sentences a second on one core")
    print(f"  the release's: {old:.0f}, ratio {new / old:.2f}")
    print("the release's report on a small run, against this one's:")
    options = ["--out", folder / "reports", "--release", release, "--runs", str(runs)]
    subprocess.run([sys.executable, here / "report.py", "small", *options], check=True)


def score_parser(treebank):
    from unitgloss.experiments.builtin_parser import score
    from unitgloss.models.parser.treebank import read_treebank

    f1 = score(load_parser("builtin"), read_treebank(treebank)[:200])
    print(f"built-in parser: {100 * f1:.1f} F1 on the first 200 trees of {treebank.name}")


def compare_memory(corpus, db, peers):
    """Measure the peak memory of each sweep, in a process of its own."""
    commands = {"unitgloss": [*UNITGLOSS, "sweep", MODEL, corpus, "--db", db, "--overwrite"]}
    for name, peer in peers.items():
        script = Path(__file__).with_name("peers.py")
        commands[name] = [script, name, corpus, str(peer.batch_size), str(peer.workers)]
    for name, command in commands.items():
        print(f"peak memory, {name}: {python_process(*command)['megabytes']:.0f} MB")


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


def time_small_things(db):
    with open_run(db) as run:
        top = "SELECT text FROM top_texts JOIN texts USING (text_id) WHERE layer = ? AND unit = ?"
        queries = {"top texts": partial(run.sql, top), "card": lambda *unit: [*card(run, *unit)]}
        for name, query in queries.items():
            elapsed = median(seconds(query, "block3", unit) for unit in range(9))
            print(f"a unit's {name}: {1000 * elapsed:.0f} ms")
    elapsed = median(python_process(*UNITGLOSS, "--help")["seconds"] for _ in range(9))
    print(f"unitgloss --help: {elapsed:.2f} s")


def tied_units(db, activations):
    """Whether rounding could change each unit's top texts or concepts."""
    ranked = -np.sort(-activations, axis=0)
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
        for pairs in (first * second, second * second):
            tiled = winograd and pairs >= FEWEST_PAIRS
            products = WINDOW * -(-positions // TILE) if tiled else 3 * positions
            total += 2 * pairs * products.sum()
    return total


def matrix_multiply_peak(size=1024):
    """float32 operations a second, on all cores, by the better of PyTorch and ONNX Runtime.
    On an AMD EPYC with AVX-512, PyTorch's products reach only half of ONNX Runtime's rate."""
    torch.set_num_threads(1)
    product, data = torch.nn.Linear(size, size).requires_grad_(False), torch.rand(size, size)
    session = Session(trace(product, {"input": data}).SerializeToString())
    ways = (lambda _: product(data), lambda _: session({"input": data.numpy()}))
    with ThreadPoolExecutor(cores()) as pool:
        best = min(seconds(lambda x: list(pool.map(x, range(cores()))), x) for x in ways * 20)
    return 2 * size**3 * cores() / best


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS[:2])
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=FASTEST)
    parser.add_argument(
        "--pipelines", nargs="+", choices=PEERS, default=[HOOKS], help="peers for the whole job"
    )
    parser.add_argument("--release", type=Path, help="a folder with the release as unitgloss/")
    parser.add_argument("--treebank", type=Path, help="gzipped trees, to score the parser on")
    arguments = parser.parse_args()
    corpus, runs, parts = arguments.corpus, arguments.runs, arguments.parts
    sys.stdout.reconfigure(line_buffering=True)
    texts = read_texts(corpus)
    print(f"{MODEL}, {len(texts):,} texts, {cores()} cores, turns: {runs}")

    with tempfile.TemporaryDirectory() as name:
        folder, db = Path(name), Path(name, "run.duckdb")
        if {"job", "memory"} & set(parts):
            peers = tuned_peers(texts, dict.fromkeys([*arguments.peers, *arguments.pipelines]))
        if "job" in parts:
            compare_jobs(corpus, texts, db, runs, peers, arguments.pipelines)
        if "small" in parts:
            time_small_things(explain(MODEL, corpus, db))
        if arguments.release:
            compare_releases(texts, folder, runs, arguments.release)
        if arguments.treebank:
            score_parser(arguments.treebank)
        if "memory" in parts:
            compare_memory(corpus, db, peers)
        if "scale" in parts:
            compare_scales(texts, folder, runs)


if __name__ == "__main__":
    main()
