"""A user's files that have the names of a run's log or spill folder."""

import shutil

import duckdb
import pytest

from support import query
from unitgloss.analysis import open_run
from unitgloss.analysis.database import Database
from unitgloss.analysis.side_files import draft_of
from unitgloss.common import UserError
from unitgloss.jobs import sweep


@pytest.mark.parametrize("run_exists", [False, True])
def test_a_users_file_with_the_logs_name_is_left_alone(run_exists, tiny, finished_run, tmp_path):
    db, notes = tmp_path / "notes", tmp_path / "notes.wal"
    if run_exists:
        shutil.copy(finished_run, db)
    notes.write_text("dear diary")
    with pytest.raises(UserError, match=r"needs the name notes\.wal"):
        sweep(tiny, ["A text."], db, overwrite=True)
    with pytest.raises(UserError):
        open_run(db)
    assert notes.read_text() == "dear diary"


def test_the_log_of_a_run_that_was_deleted_is_not_replayed(tiny, tmp_path):
    db = tmp_path / "run.duckdb"
    with duckdb.connect(tmp_path / "killed.duckdb") as connection:
        connection.execute("CREATE TABLE stale AS SELECT 1")
        shutil.copy(tmp_path / "killed.duckdb.wal", f"{db}.wal")
    sweep(tiny, ["A text."], db)
    assert query(db, "FROM duckdb_tables() WHERE table_name = 'stale'") == []


@pytest.mark.parametrize("users_files", [[], ["notes.txt"]])
def test_what_a_killed_job_spilled_is_removed(users_files, tiny, tmp_path):
    db = sweep(tiny, ["A text."], tmp_path / "run.duckdb")
    (spill := tmp_path / "run.duckdb.tmp").mkdir()
    for name in ["duckdb_temp_storage_DEFAULT-0.tmp", "duckdb_temp_block-7.block", *users_files]:
        (spill / name).write_text("x")
    sweep(tiny, ["A text."], db)
    assert [file.name for file in spill.glob("*")] == users_files
    assert spill.exists() == bool(users_files)


def test_the_draft_of_a_killed_overwrite_goes_with_the_next_job(finished_run, tmp_path):
    db = shutil.copyfile(finished_run, tmp_path / "run.duckdb")
    shutil.copyfile(finished_run, draft_of(db))
    with Database.open(db):
        assert not draft_of(db).exists()
