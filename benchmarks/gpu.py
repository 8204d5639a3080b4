"""Check and time the PyTorch runtime against tuned PyTorch with hooks, on random weights.

    python benchmarks/gpu.py                              # on a GPU, in bfloat16
    python benchmarks/gpu.py --device cpu --size tiny     # only shows that it works

docs/gpu.md explains the figures. It exits with 1 if any activation is off.
"""

import argparse
import copy
import json
import sys
import tempfile
import time
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import torch

import gpu_models
from gpu_peer import Peer
from timing import seconds
from unitgloss.analysis import open_run
from unitgloss.common.threads import cores, map_ahead
from unitgloss.export import export_model
from unitgloss.jobs import sweep
from unitgloss.jobs.tasks import SWEEP_SHARD
from unitgloss.serving.backend import BackendOptions
from unitgloss.serving.inference import open_inference
from unitgloss.serving.model import load_model

CHECKED = 16  # texts that run alone and in float32, for the parity check
TOLERANCES = {torch.float32: 1e-4, torch.bfloat16: 5e-2}  # of a layer's largest value


class Case(NamedTuple):
    model: str
    layers: slice  # of the model's blocks
    kind: str  # the start of those layers' names
    texts: int  # at full size
    mean_words: int


CASES = {
    "bytenet": Case("bytenet", slice(None), "block", 16_384, 27),
    "bytenet-last": Case("bytenet", slice(-1, None), "block", 65_536, 27),
    "llama": Case("llama", slice(None), "ffn", 2048, 100),
    "llama-residual": Case("llama", slice(3, None, 4), "residual", 8192, 100),
}


def peer_of(module, case, model, dtype, device):
    """The peer, on a copy of the module's body, and the names of its layers."""
    body = copy.deepcopy(module.encoder if case.model == "bytenet" else module.model).to(device)
    for weight in body.parameters():  # not the buffers: rotary frequencies stay in float32
        weight.data = weight.data.to(dtype)
    blocks = list(enumerate(body.blocks if case.model == "bytenet" else body.layers))[case.layers]
    names = [f"{case.kind}{index}" for index, _ in blocks]
    places = [(x.mlp.down_proj, True) if case.kind == "ffn" else (x, False) for _, x in blocks]
    units = sum(layer.units for layer in model.select_layers(names))
    return Peer(body, places, units, model.tokenizer.padding), names


def exact_activations(peer, tokens):
    """With one text in each batch, and so with no padding."""
    peer.budget, result = 1, peer.empty(len(tokens.lengths))
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        return result[np.argsort(peer(tokens, result))].numpy()


def error_of(found, expected, layers):
    edges = np.cumsum([layer.units for layer in layers])[:-1]
    pairs = zip(np.split(found, edges, 1), np.split(expected, edges, 1), strict=True)
    return float(
        np.max([np.abs(ours - right).max() / np.abs(right).max() for ours, right in pairs])
    )


def model_seconds(folder, names, texts, flags, runs):
    """Tokenizing and running the sweep's shards, with no database. The first pass is untimed."""
    model = load_model(folder)
    layers, texts = model.select_layers(names), np.array(texts, object)
    texts = texts[np.argsort(model.tokenizer.encode(list(texts), model.max_length).lengths)]
    shards = [list(texts[at : at + SWEEP_SHARD]) for at in range(0, len(texts), SWEEP_SHARD)]
    started = time.perf_counter()
    with (
        redirect_stderr(StringIO()),
        open_inference(model, layers, BackendOptions(**flags)) as inference,
    ):
        opening = time.perf_counter() - started

        def run():
            for _ in map_ahead(lambda each: inference.activations(each, layers), shards, cores()):
                pass

        first, *times = (seconds(run) for _ in range(runs + 1))
    return {"opening": opening, "first pass": first, "model": median(times)}


def sweep_seconds(folder, names, texts, flags, db):
    """The whole command, its two stages, and what it stored for the first texts."""
    whole = seconds(sweep, folder, texts, db, layers=names, overwrite=True, **flags)
    with open_run(db) as run:
        stages = {x: float(run.settings[f"stage.{x}.seconds"]) for x in ("sweep", "top_texts")}
        stored = run.sql(f"""
            SELECT activation FROM activations JOIN layers USING (layer)
            WHERE text_id IN (SELECT text_id FROM texts ORDER BY 1 LIMIT {CHECKED})
            ORDER BY text_id, depth, unit
        """)
    db.unlink()
    return stages | {"command": whole}, stored["activation"].to_numpy().reshape(CHECKED, -1)


def measure(case, module, folder, options):
    """A row of figures for the peer, and one for each way to run unitgloss."""
    model, half = load_model(folder), options.device == "cuda" and not options.float32
    count = options.texts or (case.texts if options.size == "full" else 40)
    texts = gpu_models.corpus(count, case.mean_words if options.size == "full" else 8)
    tokens = model.tokenizer.encode(texts, model.max_length)
    exact, names = peer_of(module, case, model, torch.float32, options.device)
    expected = exact_activations(exact, tokens.take(np.arange(CHECKED)))
    del exact

    dtype, layers = torch.bfloat16 if half else torch.float32, model.select_layers(names)
    peer, _ = peer_of(module, case, model, dtype, options.device)
    result = peer.empty(len(texts))
    peer.tune(tokens.take(np.arange(len(texts) // 4)), result)
    started, order = time.perf_counter(), peer(tokens, result)
    first = time.perf_counter() - started
    found = result[np.argsort(order)[:CHECKED]].numpy()
    base = median(seconds(peer, tokens, result) for _ in range(options.runs))
    size = {"texts": len(texts), "tokens": len(tokens.ids), "units": peer.units}
    yield (
        size
        | {"by": "hooks", "first pass": first, "model": base, "budget": peer.budget}
        | {"error": error_of(found, expected, layers)}
    )
    del peer, result

    for compiled in (False, True) if options.compile else (False,):
        flags = {"device": options.device, "fp16": half, "compile": compiled}
        times = model_seconds(folder, names, texts, flags, options.runs)
        stages, found = sweep_seconds(folder, names, texts, flags, folder.with_suffix(".duckdb"))
        error = error_of(found, expected, layers)
        yield (
            size
            | {"by": "unitgloss" + " --compile" * compiled, **times, **stages}
            | {
                "model ratio": base / times["model"],
                "sweep ratio": base / stages["sweep"],
                "with top texts": base / (stages["sweep"] + stages["top_texts"]),
                "error": error,
                "agrees": error <= TOLERANCES[dtype],
            }
        )


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--size", choices=("full", "tiny"), default="full")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--texts", type=int, help="instead of each case's own number")
    parser.add_argument("--runs", type=int, default=3, help="of the timings without a database")
    parser.add_argument("--float32", action="store_true", help="on a GPU, instead of bfloat16")
    parser.add_argument("--compile", action="store_true", help="also time unitgloss --compile")
    options = parser.parse_args(arguments)

    device = torch.cuda.get_device_name() if options.device == "cuda" else "CPU"
    print(f"{device}, {cores()} cores, PyTorch {torch.__version__}. Times are in seconds.")
    built, agree = {}, True
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.cases:
            kind = CASES[name].model
            if kind not in built:
                (saved := Path(scratch, f"{kind}-saved")).mkdir()
                module, source = getattr(gpu_models, kind)(options.size, saved, options.device)
                built[kind] = module, export_model(source, Path(scratch, kind), runtime="torch")
            for row in measure(CASES[name], *built[kind], options):
                agree &= row.get("agrees", True)
                short = {k: float(f"{v:.3g}") if type(v) is float else v for k, v in row.items()}
                print(json.dumps({"case": name} | short), flush=True)
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
