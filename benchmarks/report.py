"""Building and opening the report of a run with 15,360 units.

python benchmarks/report.py --out wide

The run is a real `explain`, of a synthetic model and corpus: 15 layers of 1,024 random units, each
one convolution over the characters, on texts spliced from the demo's. It is kept in --out, and
made only once. Pages are opened from file://, each in a new context of a running Chromium.
"""

import argparse
import csv
import random
import shutil
import string
import time
from pathlib import Path
from statistics import median

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from playwright.sync_api import sync_playwright

from timing import python_process
from unitgloss.cli.demo import SAMPLE
from unitgloss.common.threads import cores
from unitgloss.export import export_model
from unitgloss.jobs import explain

LAYERS, UNITS = 15, 1024
ALPHABET = string.ascii_lowercase + string.digits + " .,()-"
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]


def wide_model(folder):
    normal = np.random.default_rng(0).normal
    weights = {"embedding": normal(size=(len(ALPHABET) + 2, 8))}
    nodes = [
        helper.make_node("Gather", ["embedding", "ids"], ["embedded"]),
        helper.make_node("Transpose", ["embedded"], ["x"], perm=[0, 2, 1]),
    ]
    for i in range(LAYERS):
        weights |= {f"w{i}": normal(0, 0.2, (UNITS, 8, 3)), f"b{i}": normal(-1, 0.2, UNITS)}
        nodes += [
            helper.make_node("Conv", ["x", f"w{i}", f"b{i}"], [f"c{i}"], pads=[1, 1]),
            helper.make_node("Relu", [f"c{i}"], [f"y{i}"]),
        ]
    graph = helper.make_graph(
        nodes,
        "wide",
        [helper.make_tensor_value_info("ids", TensorProto.INT64, ("batch", "length"))],
        [helper.make_tensor_value_info(f"y{i}", TensorProto.FLOAT, None) for i in range(LAYERS)],
        [numpy_helper.from_array(np.float32(value), name) for name, value in weights.items()],
    )
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)])
    onnx.save(model, folder / "wide.onnx")
    options = {"alphabet": ALPHABET, "lowercase": True, "layers": "conv*"}
    return export_model(folder / "wide.onnx", folder / "wide", **options)


def spliced_corpus(file, count):
    lines = [path.read_text("utf-8").splitlines() for path in sorted(SAMPLE.glob("*.csv"))]
    rows, rng = [row for each in lines for row in csv.DictReader(each)], random.Random(0)
    with file.open("w", encoding="utf-8", newline="") as opened:
        writer = csv.writer(opened)
        writer.writerow(["text", "label"])
        for _ in range(count):
            first, second = rng.sample(rows, 2)
            words = first["text"].split()[:13] + second["text"].split()[-13:]
            writer.writerow([" ".join(words), first["label"]])
    return file


def seconds_to_open(browser, address, selector):
    with browser.new_context() as context:
        page = context.new_page()
        started = time.perf_counter()
        page.goto(address)
        page.wait_for_selector(selector)
        page.evaluate("new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn)))")
        return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--texts", type=int, default=5000)
    parser.add_argument(
        "--runs", type=int, default=5, help="openings of each page; 0 only makes the run"
    )
    arguments = parser.parse_args()

    out = arguments.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    model = out / "wide" if (out / "wide").exists() else wide_model(out)
    corpus = spliced_corpus(out / "corpus.csv", arguments.texts)
    db = explain(model, corpus, out / "run.duckdb", parser="ngram", repeats=1)
    if not arguments.runs:
        return

    site = out / "report"
    built = python_process("-m", "unitgloss.cli", "report", db, "--out", site)
    sizes = [file.stat().st_size for file in site.rglob("*") if file.is_file()]
    whole = "shaded under" not in (site / "index.html").read_text("utf-8")
    print(f"{LAYERS * UNITS:,} units, {arguments.texts:,} texts, {cores()} cores")
    print(f"build: {built['seconds']:.1f} s, {built['megabytes']:,.0f} MB; all shaded: {whole}")
    print(f"site: {len(sizes)} files, {sum(sizes) / 1e6:.0f} MB")

    rng, runs = random.Random(0), arguments.runs
    cards = [f"unit.html#conv{rng.randrange(LAYERS)}/{rng.randrange(UNITS)}" for _ in range(runs)]
    pages = {
        "overview": (["index.html"] * runs, ".stack"),
        "card": (cards, ".passage"),
        "unit table": (["units.html"] * runs, "tbody tr"),
    }
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        for name, (paths, selector) in pages.items():
            times = [seconds_to_open(browser, f"{site.as_uri()}/{p}", selector) for p in paths]
            print(f"{name}: {median(times):.2f} s, at most {max(times):.2f} s")


if __name__ == "__main__":
    main()
