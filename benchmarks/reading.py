"""Reading a million made-up texts, against another checkout of unitgloss.

python benchmarks/reading.py FOLDER, where FOLDER/unitgloss is that checkout.
"""

import argparse
import gzip
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

READ = """
import sys, time
from unitgloss.text.corpus import read_corpus
from unitgloss.text.files.columns import Columns
start = time.process_time()
count = sum(1 for _ in read_corpus(sys.argv[1], Columns()))
print(count, time.process_time() - start)
"""


def write_files(folder, count):
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefghijklmnop" * 9 + "é", k=5)) for _ in range(5000)]
    rows = [{"text": " ".join(rng.choices(words, k=10)), "label": n % 4} for n in range(count)]
    table = "text,label\n" + "".join(f"{row['text']},{row['label']}\n" for row in rows)
    (folder / "a.txt").write_text("".join(f"{row['text']}\n" for row in rows), "utf-8")
    (folder / "a.csv.gz").write_bytes(gzip.compress(table.encode(), 1))
    (folder / "a.tsv").write_text(table.replace(",", "\t"), "utf-8")
    (folder / "a.jsonl").write_text("\n".join(map(json.dumps, rows)), "utf-8")
    pq.write_table(pa.Table.from_pylist(rows), folder / "a.parquet")


def seconds(checkout, file, count):
    output = subprocess.check_output(
        [sys.executable, "-c", READ, file],
        cwd=file.parent,
        env=os.environ | {"PYTHONPATH": str(checkout)},
        stderr=subprocess.DEVNULL,
    )
    read, taken = map(float, output.split())
    assert read == count
    return taken


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("--texts", type=int, default=1_000_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as files, tempfile.TemporaryDirectory() as here:
        Path(here, "unitgloss").symlink_to(Path(__file__).resolve().parents[1])
        write_files(Path(files), options.texts)
        for file in sorted(Path(files).iterdir()):
            other, own = (seconds(x, file, options.texts) for x in (options.other.resolve(), here))
            print(
                f"{file.name}: {own:.1f} CPU s against {other:.1f}, {other / own:.1f} times as fast"
            )


main()
