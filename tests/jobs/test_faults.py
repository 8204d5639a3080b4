"""Signals, a full disk, damaged files and two jobs at once."""

import os
import resource
import shutil
import signal
import threading
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest
from safetensors.numpy import save_file

from forks import forked, run_forked
from interrupt import signal_at
from kills import kill_and_resume
from servers import wait_for
from support import assert_same_tables
from unitgloss.analysis import Run, database, scripts
from unitgloss.common import UserError
from unitgloss.common.files import atomic
from unitgloss.jobs import sweep, tasks
from unitgloss.jobs.runs import files as run_files

pytestmark = pytest.mark.slow

ENDLESS = "SELECT sum(hash(i)) FROM range(1000000000000) t(i)"


@pytest.fixture
def job(tiny, corpus, tmp_path):
    """The command of `finished_run`, and its --db."""
    db = tmp_path / "run.duckdb"
    return ["explain", tiny, corpus, "--parser=ngram", "--db", db], db


def signal_soon(number):
    threading.Timer(0.2, os.kill, (os.getpid(), number)).start()


def signal_in_endless_sql(folder):
    """In a statement that is not its script's last, where DuckDB does not look for signals."""
    scripts.SQL = shutil.copytree(scripts.SQL, folder)
    (folder / "candidates.sql").write_text(f"CREATE TEMPORARY TABLE t AS {ENDLESS}; SELECT 1")
    run_script = database.Database.run_script

    def run_and_signal(self, name, *parameters):
        if name == "candidates":
            signal_soon(signal.SIGINT)
        run_script(self, name, *parameters)

    database.Database.run_script = run_and_signal


def signal_in_endless_task(_):
    def endless(*_, **__):
        signal_soon(signal.SIGTERM)
        threading.Event().wait()

    tasks.match = endless


def signal_while_committing(_):
    signal_at("SIGTERM", "replicate", 2)


@pytest.mark.parametrize(
    ("interrupt", "number", "stage"),
    [
        (signal_in_endless_sql, signal.SIGINT, "candidates"),
        (signal_in_endless_task, signal.SIGTERM, "match"),
        (signal_while_committing, signal.SIGTERM, "replicate"),
    ],
)
def test_a_signal_ends_a_job_which_resumes(interrupt, number, stage, job, finished_run, cli):
    command, db = job
    status, log = run_forked(*command, before=partial(interrupt, db.with_name("sql")))
    assert status == -number, log
    assert "Traceback" not in log
    assert log.endswith("interrupted. A job resumes with the same command.\n")
    assert not db.with_name("run.duckdb.wal").exists()  # it was closed in good order
    assert f"unfinished, at {stage}" in cli("show", db)[1]
    assert f"at {stage}. Rows are missing" in cli("sql", db, "FROM doa")[2]
    assert cli(*command)[0] == 0
    assert_same_tables(db, finished_run)


def signal_in_a_query(number):
    stream = Run.stream
    Run.stream = lambda *given, **named: signal_soon(number) or stream(*given, **named)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_users_query(number, finished_run):
    result = run_forked("sql", finished_run, ENDLESS, before=partial(signal_in_a_query, number))
    assert result == (-number, "")


def test_runs_killed_at_random_moments_resume_to_the_same_tables(tiny, tmp_path):
    assert kill_and_resume(tiny, tmp_path, 4).total() == 4


def limit_files(size, stage):
    """From that stage on, the system refuses to write past `size` in any file."""
    record = database.Database.record

    def limit_and_record(self, values):
        if values.get(f"stage.{stage}.state") in ("running", "done"):
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        record(self, values)

    database.Database.record = limit_and_record


@pytest.mark.parametrize("stage", ["texts", "sweep"])
def test_a_job_that_cannot_write_says_so_and_resumes(stage, job, finished_run, cli):
    command, db = job
    status, log = run_forked(*command, before=partial(limit_files, 4096, stage))
    assert status == 2, log
    assert "is full, or a quota" in log.splitlines()[-1], log
    assert cli(*command)[0] == 0
    assert_same_tables(db, finished_run)
    assert list(db.parent.iterdir()) == [db]


def test_overwrite_keeps_the_old_run_if_the_new_one_does_not_fit(job, finished_run):
    command, db = job
    shutil.copyfile(finished_run, db)
    # Room for the new run's log, but not for moving that into its file.
    status, log = run_forked(*command, "--overwrite", before=partial(limit_files, 200_000, "texts"))
    assert status == 2, log
    assert "is full" in log
    assert_same_tables(db, finished_run)


def write_checkpoint(path):
    with atomic(path) as draft:
        save_file({"weight": np.zeros(9000)}, draft)


def test_any_file_that_does_not_fit_is_named_and_keeps_its_old_content(tmp_path):
    (file := tmp_path / "weights").write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(UserError, match=f"{tmp_path} is full"), ExitStack() as stack:
        stack.callback(resource.setrlimit, resource.RLIMIT_FSIZE, limits)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
        write_checkpoint(file)
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(file, "old")]


@pytest.mark.parametrize("damage", ["cut off", "header", "blocks"])
def test_a_damaged_run_is_named_and_left_alone(damage, job, finished_run, cli):
    command, db = job
    whole = Path(finished_run).read_bytes()
    content = {
        "cut off": whole[: len(whole) // 2],
        "header": whole[:100] + bytes(20_000) + whole[20_100:],
        "blocks": whole[:12_288] + whole[12_288:].replace(b"river", b"rover"),
    }[damage]
    db.write_bytes(content)
    for arguments in (["show", db, "conv0", 1], ["sql", db, "FROM texts"], [*command, "--top-k=2"]):
        status, _, error = cli(*arguments)
        assert status == 2, error
        assert f"{db} is damaged" in error
    if damage != "blocks":  # those are found only as they are read
        assert db.read_bytes() == content


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("1/model.onnx", lambda content: content[: len(content) // 2], "is damaged"),
        ("1/model.onnx", lambda content: b"", "Export it again"),
        ("1/model.onnx", lambda content: content.replace(b"Relu", b"Rilu"), "tiny failed"),
        ("unitgloss.json", lambda content: content[:-20], "is damaged"),
        ("unitgloss.json", lambda content: b"[" * 100_000, "is damaged"),
        ("unitgloss.json", lambda content: content.replace(b'"units"', b'"u"'), "is damaged"),
        ("unitgloss.json", lambda content: content.replace(b'n": 2', b'n": 3', 1), "version 3"),
    ],
)
def test_a_damaged_or_newer_model_is_named(file, change, message, tiny, corpus, tmp_path):
    model = shutil.copytree(tiny, tmp_path / "tiny")
    (model / file).write_bytes(change((model / file).read_bytes()))
    with pytest.raises(UserError, match=message):
        sweep(model, corpus, tmp_path / "run.duckdb")


@pytest.mark.parametrize("stage", ["texts", "parse"])
def test_a_run_that_is_being_written_is_neither_read_nor_begun_again(stage, job, finished_run, cli):
    command, db = job
    with forked(*command, before=partial(signal_at, "SIGSTOP", stage, 1)) as (first, finish):
        wait_for(lambda: psutil.Process(first.pid).status() == psutil.STATUS_STOPPED)
        for arguments in (command, [*command, "--overwrite"], ["show", db]):
            status, _, error = cli(*arguments)
            assert status == 2, error
            assert "nother job" in error
        os.kill(first.pid, signal.SIGCONT)
        assert finish()[0] == 0
    assert_same_tables(db, finished_run)


def test_a_job_that_loses_the_race_to_begin_leaves_the_winners_run(
    job, finished_run, monkeypatch, cli
):
    command, db = job
    shutil.copyfile(finished_run, db)
    monkeypatch.setattr(run_files, "_holds_a_run", lambda _: False)  # it looked a moment too soon
    status, _, error = cli(*command, "--limit=3")
    assert status == 2
    assert "Another job is creating" in error
    assert_same_tables(db, finished_run)
