"""--shards: activations in Parquet files beside the database."""

import shutil
from pathlib import Path

import duckdb
import pytest

from support import assert_same_tables, query
from unitgloss.analysis import open_run
from unitgloss.common import UserError
from unitgloss.jobs import explain, gloss, sweep

COUNT = "SELECT count(*) AS n FROM activations"


@pytest.fixture
def folder(tiny, corpus, tmp_path):
    folder = tmp_path / "it's [here] unit=1"
    explain(tiny, corpus, folder / "run.duckdb", parser="ngram", shards=folder / "shards")
    return folder


def test_the_tables_are_the_same_in_plain_duckdb(folder, finished_run):
    assert_same_tables(folder / "run.duckdb", finished_run)
    assert (
        query(folder / "run.duckdb", "FROM duckdb_tables() WHERE table_name = '_activations'") == []
    )


def test_a_run_moves_with_its_shards(folder, tiny, corpus, tmp_path):
    db = folder.rename(tmp_path / "moved") / "run.duckdb"
    with open_run(db) as run:
        assert run.sql(COUNT).to_pylist() == [{"n": 80 * 16}]
    with duckdb.connect(db, read_only=True) as plain:
        plain.execute("SET VARIABLE shards = ?", [str(db.with_name("shards"))])
        assert plain.sql(COUNT).fetchall() == [(80 * 16,)]
    explain(tiny, corpus, db, top_k=2)
    assert_same_tables(db, explain(tiny, corpus, tmp_path / "fresh.duckdb", top_k=2))


def test_shards_that_moved_alone_are_found_again_with_the_flag(folder, tiny, corpus, finished_run):
    moved = (folder / "shards").rename(folder / "other")
    with pytest.raises(UserError, match="lacks 1 of this run's shards"):
        sweep(tiny, corpus, folder / "run.duckdb")
    assert_same_tables(sweep(tiny, corpus, folder / "run.duckdb", shards=moved), finished_run)


def test_with_a_shard_missing_cards_show_and_activations_fail(folder, cli):
    next((folder / "shards").glob("*-0.parquet")).unlink()
    assert cli("show", folder / "run.duckdb", "conv0", 0)[0] == 0
    status, _, error = cli("sql", folder / "run.duckdb", COUNT)
    assert status == 2
    assert "shards are missing" in error


@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_bytes(b"PAR1")])
def test_a_lost_or_damaged_shard_is_written_again(damage, folder, tiny, corpus, finished_run):
    damage(next((folder / "shards").glob("*-0.parquet")))
    assert_same_tables(sweep(tiny, corpus, folder / "run.duckdb"), finished_run)


def test_runs_share_a_folder_and_overwrite_removes_only_its_own(folder, tiny, finished_run):
    for overwrite in (False, True):
        sweep(tiny, ["one"], folder / "other.duckdb", shards=folder / "shards", overwrite=overwrite)
    assert len(list((folder / "shards").iterdir())) == 4
    assert query(folder / "other.duckdb", COUNT) == [(16,)]
    assert_same_tables(folder / "run.duckdb", finished_run)


def test_overwriting_a_copy_leaves_the_originals_shards(folder, tiny, finished_run, tmp_path):
    for copy in (tmp_path / "copy.duckdb", folder / "copy.duckdb"):
        sweep(tiny, ["one"], shutil.copy(folder / "run.duckdb", copy), overwrite=True)
    assert_same_tables(folder / "run.duckdb", finished_run)


def test_a_run_without_shards_is_not_given_them(tiny, corpus, finished_run, tmp_path):
    db = shutil.copy(finished_run, tmp_path)
    with pytest.raises(UserError, match="not in --shards"):
        sweep(tiny, corpus, db, shards=tmp_path / "shards")


def test_only_the_sweep_concerns_itself_with_shards(tiny, corpus, tmp_path):
    job, shards = (tiny, corpus, tmp_path / "run.duckdb"), tmp_path / "shards"
    gloss(*job, units="conv0:1")
    db = sweep(*job, shards=shards)
    assert query(db, "SELECT count(*) FROM activations") == [(80 * 16,)]
    assert len(list(shards.iterdir())) == 2

    shards.rename(tmp_path / "elsewhere")
    gloss(*job, units="conv0:2")
    assert query(db, "SELECT unit FROM glosses") == [(2,)]
