"""Building and opening reports.

python benchmarks/report.py small --out DIR --release FOLDER
python benchmarks/report.py wide --out DIR
python benchmarks/report.py glosses --out DIR

`small` times the whole command against version 0.1.0, which FOLDER holds as `unitgloss`. The run
is that version's, of 128 units of the bundled model on 123 texts of the demo.

`wide` is a real `explain`, of a synthetic model and corpus: 15 layers of 1,024 random units, each
one convolution over the characters, on texts spliced from the demo's.

`glosses` glosses one such layer, and copies its rows until there are 100,352 units.

Each run is kept in --out, and made only once. Pages are opened from file://, each in a new context
of a running Chromium.
"""

import argparse
import csv
import os
import random
import resource
import shutil
import time
from functools import partial
from pathlib import Path
from statistics import median
from unittest.mock import patch

import duckdb
from playwright.sync_api import sync_playwright

from synthetic import wide_model
from timing import in_turns, python_process
from unitgloss.cli.demo import SAMPLE
from unitgloss.common.threads import cores
from unitgloss.jobs import explain, gloss

LAYERS, UNITS, COPIES = 15, 1024, 98
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]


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


def time_pages(db, layers, units, runs, others):
    site = db.with_suffix(".report")
    built = python_process("-m", "unitgloss.cli", "report", db, "--out", site)
    sizes = [file.stat().st_size for file in site.rglob("*") if file.is_file()]
    whole = "shaded under" not in (site / "index.html").read_text("utf-8")
    print(f"{layers * units:,} units, {cores()} cores")
    print(f"build: {built['seconds']:.1f} s, {built['megabytes']:,.0f} MB; all shaded: {whole}")
    print(f"site: {len(sizes)} files, {sum(sizes) / 1e6:.0f} MB")

    rng = random.Random(0)
    cards = [f"unit.html#conv{rng.randrange(layers)}/{rng.randrange(units)}" for _ in range(runs)]
    pages = {
        "overview": (["index.html"] * runs, ".stack"),
        "card": (cards, ".passage"),
        "unit table": (["units.html"] * runs, "tbody tr"),
    } | {name: ([path] * runs, "tbody tr") for name, path in others.items()}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        for name, (paths, selector) in pages.items():
            times = [seconds_to_open(browser, f"{site.as_uri()}/{p}", selector) for p in paths]
            print(f"{name}: {median(times):.2f} s, at most {max(times):.2f} s")


def wide(out, arguments):
    corpus = spliced_corpus(out / "corpus.csv", arguments.texts or 5000)
    db = explain(
        wide_model(out, LAYERS, UNITS), corpus, out / "run.duckdb", parser="ngram", repeats=1
    )
    if arguments.runs:
        time_pages(db, LAYERS, UNITS, arguments.runs, {})


def glosses(out, arguments):
    if not (db := out / "glosses.duckdb").exists():
        corpus = spliced_corpus(out / "glossed.csv", arguments.texts or 1000)
        draft = gloss(
            wide_model(out, LAYERS, UNITS),
            corpus,
            out / "draft.duckdb",
            layers="conv0",
            overwrite=True,
        )
        with duckdb.connect(draft) as run:
            for table in ("_glosses", "gloss_terms", "top_tokens", "_gloss_examples"):
                run.execute(
                    f"INSERT INTO {table} SELECT {table}.* REPLACE (unit + {UNITS} * copy AS unit) "
                    f"FROM {table}, range(1, {COPIES}) AS copies(copy) ORDER BY copy, unit"
                )
            run.execute(f"UPDATE _gloss_layers SET units = {UNITS * COPIES}")
        draft.rename(db)
    if arguments.runs:
        time_pages(db, 1, UNITS * COPIES, arguments.runs, {"a search": "units.html#q=the"})


def small(out, arguments):
    def command(release, *others):
        def cpu():
            return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

        with patch.dict(os.environ, {"PYTHONPATH": str(release)} if release else {}):
            before = cpu()
            found = python_process("-P", "-m", "unitgloss.cli", *map(str, others))
        return found | {"cpu": cpu() - before}

    release, db = arguments.release.resolve(), out / "small.duckdb"
    if not db.exists():
        job = "vdcnn_dbpedia", SAMPLE / "works.csv", "--layers=block1", "--parser=ngram"
        command(release, "explain", *job, "--db", db)
    contenders = {
        name: partial(command, folder, "report", db, "--out", out / name)
        for name, folder in (("0.1.0", release), ("this", None))
    }
    if arguments.runs:
        old, new = in_turns(contenders, arguments.runs).values()
        for key in ("seconds", "cpu"):
            print(f"{key}: {old[key]:.1f} against {new[key]:.1f}, {old[key] / new[key]:.2f} times")


def main():
    parts = {part.__name__: part for part in (small, wide, glosses)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts, nargs="?", default="wide")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--release", type=Path)
    parser.add_argument("--texts", type=int)
    parser.add_argument("--runs", type=int, default=5, help="of each timing; 0 only makes the run")
    arguments = parser.parse_args()
    if arguments.part == "small" and arguments.release is None:
        parser.error("small needs --release")
    arguments.out.mkdir(parents=True, exist_ok=True)
    parts[arguments.part](arguments.out.resolve(), arguments)


if __name__ == "__main__":
    main()
