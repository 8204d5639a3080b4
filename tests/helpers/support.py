"""Small models and corpora, and the comparison of runs."""

import csv
import random
import sys
from functools import lru_cache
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


def assert_same_rows(found, expected, name=""):
    assert len(found) == len(expected), name
    for found_row, expected_row in zip(found, expected, strict=True):
        if found_row != expected_row:
            assert found_row == pytest.approx(expected_row, abs=1e-4), name


# Tables and columns that say when and from where a run was made, not what it found.
PROVENANCE = {"run", "texts.source", "skipped.source", "diagnoses.seconds"}
RANK_STATISTICS = {"auc", "auc_low", "auc_high", "average_precision", "p_value", "q_value"}


def public_tables(db, leave_out=()):
    """Every public table and view that the file's schema lists, sorted, by name."""
    leave_out = PROVENANCE | set(leave_out)
    columns = """
        SELECT table_name, list(column_name ORDER BY
            -- Rows are sorted by exact columns first, so that rounding cannot reorder them.
            regexp_matches(data_type, 'FLOAT|DOUBLE'), column_index)
        FROM duckdb_columns() WHERE NOT internal AND NOT starts_with(table_name, '_')
        GROUP BY table_name ORDER BY table_name
    """
    tables = {}
    with duckdb.connect(str(db), read_only=True) as connection:
        for table, names in connection.sql(columns).fetchall():
            if table not in leave_out:
                kept = ", ".join(f'"{n}"' for n in names if f"{table}.{n}" not in leave_out)
                rows = connection.sql(f'SELECT {kept} FROM "{table}" ORDER BY ALL')
                tables[table] = rows.to_arrow_table()
    return tables


def assert_same_tables(db, other, leave_out=()):
    """Compares every public table that both runs hold, but for the tables and `table.column`s named
    in `leave_out`. Floats agree to 1e-4. All else is equal: verdicts, and ranks even in a tie.

    An AUC is not continuous in the activations: where two backends round differently, texts that
    nearly tie swap places, and each swap moves it by one over the number of pairs. So if, and only
    if, the runs' activations differ at all, statistics of ranks need agree only to 2e-3.
    """
    found = public_tables(db, leave_out)
    expected = _expected_tables(other, Path(other).stat().st_mtime_ns, tuple(leave_out))
    shared = sorted(found.keys() & expected.keys())
    assert shared, "the runs have no table in common"
    rounded = found.get("activations") != expected.get("activations")
    for table in shared:
        assert found[table].schema == expected[table].schema, table
        assert len(found[table]) == len(expected[table]), f"{table} has another number of rows"
        for name in found[table].column_names:
            tolerance = 2e-3 if rounded and name in RANK_STATISTICS else 1e-4
            columns = (tables[table][name].combine_chunks() for tables in (found, expected))
            _assert_same_column(*columns, tolerance, f"{table}.{name}")


@lru_cache(2)
def _expected_tables(db, _modified, leave_out):
    """Many tests compare with one run, and reading all its views takes half a second."""
    return public_tables(db, leave_out)


def _assert_same_column(ours, theirs, tolerance, where):
    if pa.types.is_list(ours.type):
        assert ours.value_lengths().equals(theirs.value_lengths()), where
        _assert_same_column(ours.flatten(), theirs.flatten(), tolerance, where)
    elif pa.types.is_struct(ours.type):
        for field, *columns in zip(ours.type, ours.flatten(), theirs.flatten(), strict=True):
            _assert_same_column(*columns, tolerance, f"{where}.{field.name}")
    elif pa.types.is_floating(ours.type):
        assert ours.is_null().equals(theirs.is_null()), where
        values = (column.fill_null(0).to_numpy() for column in (ours, theirs))
        np.testing.assert_allclose(*values, 0, tolerance, equal_nan=False, err_msg=where)
    else:
        assert ours.equals(theirs), where


def by_unit(rows):
    """Rows that start with a layer and a unit, and are sorted by them, as lists of the rest."""
    return {unit: [row[2:] for row in group] for unit, group in groupby(rows, lambda r: r[:2])}
