"""The sweep with texts packed, against batches of one length.

    python benchmarks/packing.py dbpedia14/train.csv.gz [--model NAME] [--limit N] [--runs 3]

"fixed shapes" runs on the CPU the batches that a large GPU would get, so its time means little.
Every way must give the same tables.
"""

import argparse
import contextlib
import io
import math
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import duckdb

from timing import in_turns
from unitgloss.jobs import sweep
from unitgloss.serving.embedded import EmbeddedBackend
from unitgloss.serving.memory import MOST_GPU_TOKENS

ERROR = """
    SELECT max(error) FROM (
        SELECT max(abs(a.activation - b.activation)) / max(abs(a.activation)) AS error
        FROM plain.activations a JOIN other.activations b USING (layer, unit, text_id)
        GROUP BY layer
    )
"""
MOVED = """
    SELECT count(*) FILTER (a.text_id <> b.text_id), count(*)
    FROM plain.top_texts a JOIN other.top_texts b USING (layer, unit, rank)
"""


class Counting(EmbeddedBackend):
    """`gain` replaces the backend's own, unless it is None."""

    def __init__(self, gain, calls, *arguments):
        super().__init__(*arguments)
        self.gain, self.calls = gain, calls
        if gain == math.inf:
            self.batch_tokens = MOST_GPU_TOKENS

    def packing_gain(self, graph):
        return super().packing_gain(graph) if self.gain is None else self.gain

    def run(self, graph, inputs):
        tokens = inputs["tokens"]
        self.calls.append(
            (tokens.shape, inputs["sizes"].sum() if "sizes" in inputs else tokens.size)
        )
        return super().run(graph, inputs)


def measure(options, db, gain):
    calls, started = [], time.process_time()
    backend = patch("unitgloss.serving.backend.EmbeddedBackend", partial(Counting, gain, calls))
    with backend, contextlib.redirect_stderr(io.StringIO()):
        sweep(options.model, options.corpus, db, limit=options.limit, overwrite=True)
    shapes, text = zip(*calls, strict=True)
    return {
        "CPU seconds": time.process_time() - started,
        "batches": len(shapes),
        "shapes": len(set(shapes)),
        "% text": 100 * sum(text) / sum(map(math.prod, shapes)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--model", default="vdcnn_dbpedia")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    gains = {"one length": 0, "where it pays": None, "fixed shapes": math.inf}
    with tempfile.TemporaryDirectory() as folder:
        dbs = {name: Path(folder, f"{name}.duckdb") for name in gains}
        ways = {name: partial(measure, options, dbs[name], gain) for name, gain in gains.items()}
        for name, figures in in_turns(ways, options.runs).items():
            print(f"{name}:", ", ".join(f"{value:.4g} {key}" for key, value in figures.items()))
        for name in [*gains][1:]:
            with duckdb.connect() as both:
                for alias, db in (("plain", dbs["one length"]), ("other", dbs[name])):
                    both.execute(f"ATTACH '{db}' AS {alias} (READ_ONLY)")
                [error], [moved, top] = (both.sql(query).fetchall()[0] for query in (ERROR, MOVED))
            print(
                f"{name}: off by {error:.1e} of a layer's largest; {moved} of {top} top texts moved"
            )
            if error > 1e-4:
                raise SystemExit("The tables differ.")


if __name__ == "__main__":
    main()
