"""`unitgloss ablate` over all units, against a PyTorch loop over units.

    taskset -c 0 python benchmarks/ablation.py MODEL DATA [--limit N] [--every 10]

MODEL is an LSTM from `unitgloss train lm`, and DATA holds agreement pairs. The loop silences a unit
by zeroing its outgoing weights, so it keeps PyTorch's fused LSTM. It warms up once for each unit,
batches sentences of one length, and computes only the two verbs' logits. Its time leaves out
loading and tokenizing, which ours includes, with the database. The two must agree.
"""

import argparse
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from pathlib import Path

import torch

from timing import in_turns, seconds
from unitgloss.common.threads import cores
from unitgloss.diagnostics import Result, ablate
from unitgloss.export import load_module
from unitgloss.serving.model import load_model
from unitgloss.text.suites import read_suites

BATCH = 256  # sentences


def batches_of(model, items):
    """(conditions, prefixes [batch, length], verbs [batch, 2]), of the pairs that can be scored."""
    by_length = defaultdict(list)
    for item in items:
        prefix, verbs = (
            model.tokenizer.encode(texts, model.max_length).ids.tolist()
            for texts in ([item.prefix], [item.good, item.bad])
        )
        if len(verbs) == 2 and model.tokenizer.unknown not in verbs:
            by_length[len(prefix)].append(((item.suite, item.condition), prefix, verbs))
    for rows in by_length.values():
        for first in range(0, len(rows), BATCH):
            conditions, prefixes, verbs = zip(*rows[first : first + BATCH], strict=True)
            yield conditions, torch.tensor(prefixes), torch.tensor(verbs)


@contextmanager
def silenced(module, readout, depth, unit):
    above = module.rnn.all_weights[depth + 1 :]
    outgoing = [module.rnn.all_weights[depth][1], above[0][0] if above else readout]
    kept = [weight[:, unit].clone() for weight in outgoing]
    for weight in outgoing:
        weight[:, unit] = 0
    yield
    for weight, column in zip(outgoing, kept, strict=True):
        weight[:, unit] = column


@torch.no_grad()
def loop(module, start, batches, units):
    """The correct items of each (depth, unit, suite, condition)."""
    readout, correct = module.readout.clone(), Counter()  # the embedding shares the original
    for depth, unit in units:
        with silenced(module, readout, depth, unit):
            _, warm = module.rnn(module.embedding(torch.tensor([start])))
            for conditions, prefixes, verbs in batches:
                state = tuple(each.expand(-1, len(verbs), -1).contiguous() for each in warm)
                top = module.rnn(module.embedding(prefixes), state)[0][:, -1]
                logits = (readout[verbs] * top[:, None]).sum(-1) + module.bias[verbs]
                for condition, holds in zip(
                    conditions, (logits[:, 0] > logits[:, 1]).tolist(), strict=True
                ):
                    correct[depth, unit, *condition] += holds
    return correct


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--every", type=int, default=1, help="time the loop on every Nth unit")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(cores())
    model, module = load_model(options.model), load_module(options.model).eval()
    batches = list(batches_of(model, read_suites(options.data, options.limit)))
    layers, size = module.rnn.num_layers, module.rnn.hidden_size
    units = [(depth, unit) for depth in range(layers) for unit in range(size)][:: options.every]
    expected = Counter()

    def pytorch():
        started = time.perf_counter()
        dict.update(expected, loop(module, model.origin["start"], batches, units))
        return {"seconds": (time.perf_counter() - started) * layers * size / len(units)}

    with tempfile.TemporaryDirectory() as folder:
        db = Path(folder, "run.duckdb")

        def ours():
            db.unlink(missing_ok=True)
            given = {"limit": options.limit, "name": "all"}
            return {"seconds": seconds(ablate, options.model, options.data, db, **given)}

        times = in_turns({"PyTorch loop": pytorch, "unitgloss": ours}, options.runs)
        rows = Result(db, "ablate:all").table("ablation_effects").to_pylist()
    found = {
        (int(row["layer"].removeprefix("lstm")), row["unit"], row["suite"], row["condition"]): row
        for row in rows
    }
    gaps = [abs(round(found[k]["accuracy"] * found[k]["items"]) - n) for k, n in expected.items()]
    items = sum(len(verbs) for _, _, verbs in batches)
    print(f"{layers * size} units, {items:,} items, {cores()} core(s)")
    for name, figures in times.items():
        print(f"{name}: {figures['seconds']:.1f} s")
    print(f"ratio: {times['PyTorch loop']['seconds'] / times['unitgloss']['seconds']:.2f}")
    print(f"outcomes that differ: {sum(gaps)} of {items * len(units):,}")
    if max(gaps) > 1:  # rounding may tip a near tie
        raise SystemExit("The two disagree.")


if __name__ == "__main__":
    main()
