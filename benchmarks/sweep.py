"""`sweep`, database included, against PyTorch with pooling hooks on the same cores.

python benchmarks/sweep.py dbpedia14/test.csv.gz
"""

import argparse
import tempfile
import time
from itertools import product
from pathlib import Path
from statistics import median

import numpy as np
import torch

from unitgloss.analysis import open_run
from unitgloss.common.threads import cores
from unitgloss.export import load_module
from unitgloss.jobs import sweep
from unitgloss.serving import load_model

MODEL = "vdcnn_dbpedia"


class PyTorch:
    """What a careful user writes: hooks, inference mode, no head, and length-sorted batches."""

    def __init__(self):
        self.model, self.module, self.means = load_model(MODEL), load_module(MODEL), []
        self.module.head = torch.nn.Identity()
        for block in self.module.blocks().values():
            block.register_forward_hook(lambda _, __, output: self.means.append(output.mean(2)))

    @torch.inference_mode()
    def __call__(self, texts, batch_size, pad):
        """With `pad`, batches are always full, and their activations slightly wrong."""
        tokens = self.model.tokenizer.encode(texts, self.model.max_length)
        ids = torch.from_numpy(tokens.ids).split(tokens.lengths.tolist())
        order = np.argsort(tokens.lengths, kind="stable")
        edges = [] if pad else np.flatnonzero(np.diff(tokens.lengths[order])) + 1
        result = np.empty((len(texts), 960), np.float32)
        for group in np.split(order, edges):
            for rows in np.split(group, range(batch_size, len(group), batch_size)):
                self.means.clear()
                self.module(torch.nn.utils.rnn.pad_sequence([ids[i] for i in rows], True))
                result[rows] = torch.cat(self.means, 1).numpy()
        return result


def seconds(function, *arguments, **options):
    started = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    torch.set_num_threads(cores())
    pytorch = PyTorch()

    with tempfile.TemporaryDirectory() as folder:
        db = sweep(MODEL, arguments.corpus, Path(folder, "run.duckdb"))
        size = db.stat().st_size
        with open_run(db) as run:
            texts = run.sql("SELECT text FROM texts ORDER BY text_id")["text"].to_pylist()
            values = run.sql("SELECT activation FROM activations ORDER BY text_id, layer, unit")
        ours = values["activation"].to_numpy().reshape(len(texts), -1)
        np.testing.assert_allclose(ours, pytorch(texts, 16, pad=False), atol=1e-4)

        # Runs of neighbours in length, so that the sample batches as the whole corpus does.
        by_length = sorted(texts, key=len)
        sample = [text for index, text in enumerate(by_length) if index % 1024 < 128]
        choices = product((4, 8, 16, 32, 64, 128), (False, True))
        best = min(choices, key=lambda choice: seconds(pytorch, sample, *choice))
        turns = [
            (
                seconds(sweep, MODEL, arguments.corpus, db, overwrite=True),
                seconds(pytorch, texts, *best),
            )
            for _ in range(arguments.runs)
        ]

    our_rate, their_rate = (len(texts) / median(times) for times in zip(*turns, strict=True))
    print(f"{len(texts):,} texts, {cores()} cores, median of {arguments.runs} turns")
    print(f"unitgloss sweep: {our_rate:,.0f} texts a second")
    print(f"PyTorch, batch {best[0]}, padded {best[1]}: {their_rate:,.0f} texts a second")
    print(f"ratio: {our_rate / their_rate:.2f}")
    print(f"database: {size / ours.size:.2f} bytes an activation")


if __name__ == "__main__":
    main()
