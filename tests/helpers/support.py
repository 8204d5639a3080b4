"""Small models and corpora, and the comparison of runs."""

import csv
import random
import sys
from itertools import groupby
from pathlib import Path

import duckdb
import numpy as np
import onnx
import pyarrow as pa
import pytest
from onnx import TensorProto, helper, numpy_helper

from unitgloss.cli.demo import SAMPLE
from unitgloss.export import export_model

ROOT = Path(__file__).parents[2]
ALPHABET = "abcdefghijklmnopqrstuvwxyz0123456789 .,'-"
WORDS = (  # noqa: SIM905
    "the a old young river village player painter album film walked kicked played singing stones "
    "gardens near under beside quickly north south 1984 20 was is and of unhappy Ann Oslo"
).split()


def small_corpus(count, seed=0):
    rng = random.Random(seed)
    return [
        " ".join(rng.choices(WORDS, k=rng.randint(4, 12))).capitalize() + rng.choice([".", "", "!"])
        for _ in range(count)
    ]


def sample_rows():
    """The demo's texts and labels."""
    files = sorted(SAMPLE.glob("*.csv"))
    return [row for file in files for row in csv.DictReader(file.read_text("utf-8").splitlines())]


def save_graph(
    path, nodes, weights, output="out", ids=TensorProto.INT64, shape=("b", "n"), opset=18
):
    """An ONNX file whose `nodes` go from `ids` to `output`."""
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("ids", ids, shape)],
        [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items()],
    )
    opsets = [helper.make_opsetid("", opset)]
    onnx.save(helper.make_model(graph, ir_version=10, opset_imports=opsets), path)
    return path


def cnn_file(path, embedding, *convolutions, **options):
    """An ONNX CNN: for each (weight, bias, padding), a convolution and a ReLU."""
    weights = {"embedding": np.float32(embedding)}
    nodes = [
        helper.make_node("Gather", ["embedding", "ids"], ["embedded"]),
        helper.make_node("Transpose", ["embedded"], ["x0"], perm=[0, 2, 1]),
    ]
    for i, (weight, bias, padding) in enumerate(convolutions):
        weights |= {f"w{i}": np.float32(weight), f"b{i}": np.float32(bias)}
        nodes += [
            helper.make_node("Conv", [f"x{i}", f"w{i}", f"b{i}"], [f"c{i}"], pads=[padding] * 2),
            helper.make_node("Relu", [f"c{i}"], [f"x{i + 1}"]),
        ]
    return save_graph(path, nodes, weights, f"x{len(convolutions)}", **options)


def tiny_weights(seed=0, vocabulary=len(ALPHABET) + 2):  # noqa: B008
    normal = np.random.default_rng(seed).normal
    first = (normal(0, 0.3, (6, 8, 3)), normal(0, 0.1, 6), 1)
    second = (normal(0, 0.3, (10, 6, 5)), normal(0, 0.1, 10), 2)
    return normal(size=(vocabulary, 8)), first, second


def tiny_model(directory, seed=0, weights=None, **options):
    file = cnn_file(directory.with_suffix(".onnx"), *(weights or tiny_weights(seed)))
    return export_model(file, directory, alphabet=ALPHABET, lowercase=True, **options)


def interrupted(signal, stage, commit, *command):
    """The arguments that run a command until it signals itself: see interrupt.py."""
    return [
        sys.executable,
        Path(__file__).with_name("interrupt.py"),
        signal,
        stage,
        str(commit),
        *command,
    ]


def query(db, sql, *parameters):
    """In plain DuckDB, with no help from unitgloss."""
    with duckdb.connect(str(Path(db)), read_only=True) as connection:
        return connection.execute(sql, parameters).fetchall()


TABLES = {
    "layers": "FROM layers",
    "texts": "SELECT text_id, text, label, key, length, truncated FROM texts",
    "skipped": "SELECT line, reason, duplicate_of FROM skipped",
    "activations": "FROM activations",
    "top_texts": "FROM top_texts",
    "concepts": "FROM concepts",
    "occurrences": "FROM occurrences",
    "doa": "FROM doa",
    "alignments": "FROM alignments",
    "selectivity": "FROM selectivity",
    "units": "FROM units",
    "evidence": "SELECT layer, unit, support, base_rate FROM evidence",
}


def tables(db):
    with duckdb.connect(str(db), read_only=True) as connection:
        return {
            name: connection.sql(f"{sql} ORDER BY ALL").to_arrow_table()
            for name, sql in TABLES.items()
        }


def assert_same_rows(found, expected, name=""):
    assert len(found) == len(expected), name
    for found_row, expected_row in zip(found, expected, strict=True):
        if found_row != expected_row:
            assert found_row == pytest.approx(expected_row, abs=1e-4), name


def assert_same_tables(db, other):
    """Values agree to 1e-4. Stricter than need be: no rank may differ, even in a tie."""
    found, expected = tables(db), tables(other)
    for name in TABLES:
        assert found[name].schema == expected[name].schema, name
        for field, ours, theirs in zip(
            found[name].schema, found[name].columns, expected[name].columns, strict=True
        ):
            where = f"{name}.{field.name}"
            if pa.types.is_floating(field.type):
                assert ours.is_null().equals(theirs.is_null()), where
                values = (column.fill_null(0).to_numpy() for column in (ours, theirs))
                np.testing.assert_allclose(*values, 0, 1e-4, equal_nan=False, err_msg=where)
            else:
                assert ours.equals(theirs), where


def by_unit(rows):
    """Rows that start with a layer and a unit, and are sorted by them, as lists of the rest."""
    return {unit: [row[2:] for row in group] for unit, group in groupby(rows, lambda r: r[:2])}
