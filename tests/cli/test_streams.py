"""Output that nobody reads to its end, and values that Python cannot hold."""

import json
import os
import subprocess
import sys

import pytest

from support import assert_same_tables


def run_unread(*arguments):
    """Run a command as `COMMAND 2>&1 | head -0` would, and return its status."""
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "unitgloss.cli", *map(str, arguments)]
    with os.fdopen(writing, "w") as pipe:
        return subprocess.run(command, stdout=pipe, stderr=pipe, timeout=120).returncode


def test_a_job_finishes_though_its_reader_has_left(tiny, corpus, finished_run, tmp_path):
    db = tmp_path / "run.duckdb"
    assert run_unread("explain", tiny, corpus, "--db", db, "--parser=ngram") == 0
    assert_same_tables(db, finished_run)


def test_a_mistake_keeps_its_status_though_its_reader_has_left(tmp_path):
    assert run_unread("show", tmp_path / "absent.duckdb") == 2


@pytest.mark.parametrize("form", ["--csv", "--json"])
def test_an_endless_query_stops_when_its_reader_has_left(form, finished_run):
    assert run_unread("sql", finished_run, "FROM range(1_000_000_000_000)", form) == 0


@pytest.mark.parametrize(
    ("value", "printed"),
    [
        ("'infinity'::DATE", "infinity"),
        ("'-infinity'::TIMESTAMPTZ", "-infinity"),
        ("'infinity'::TIMESTAMP_NS", "infinity"),
        ("'10000-01-01'::DATE", "10000-01-01"),
        ("'2020-01-02 03:04:05'::TIMESTAMP", "2020-01-02 03:04:05"),
        ("'24:00:00'::TIME", "24:00:00"),
        ("INTERVAL 9999999 HOURS", "9999999:00:00"),
        (f"{2**128 - 1}::UHUGEINT", str(2**128 - 1)),
        (f"'{10**50}'::BIGNUM", str(10**50)),
        ("'101'::BIT", "101"),
        ("['infinity'::DATE, NULL]::DATE[2]", ["infinity", None]),
        ("{'a b': ['infinity'::DATE], 'n': 1}", {"a b": ["infinity"], "n": 1}),
        ("MAP {'infinity'::DATE: 1}", [["infinity", 1]]),
        ("union_value(a := 'infinity'::DATE)", "infinity"),
        ("(1, 'infinity'::DATE)", "(1, infinity)"),
    ],
)
def test_sql_prints_values_that_python_cannot_hold(value, printed, finished_run, cli):
    query = f'SELECT {value} AS "a.b", 1 AS n'
    assert json.loads(cli("sql", finished_run, query, "--json")[1]) == [{"a.b": printed, "n": 1}]
    assert cli("sql", finished_run, query)[0] == 0


def test_such_values_keep_their_order_and_their_columns_names(finished_run, cli):
    query = "SELECT DATE '2020-01-01' + n::INT AS a, n AS a FROM range(2) t(n) ORDER BY n DESC"
    assert cli("sql", finished_run, query, "--csv")[1] == "a,a\n2020-01-02,1\n2020-01-01,0\n"
