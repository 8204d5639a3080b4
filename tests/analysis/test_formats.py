"""Migrating version 1 runs, and reading new runs with an old DuckDB."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

from forks import run_forked
from releases import RELEASED, add_every_diagnosis, add_every_job, unpack
from support import assert_same_tables, public_tables, query
from unitgloss import diagnostics, jobs
from unitgloss.analysis import open_run
from unitgloss.analysis.connection import FORMAT_VERSION
from unitgloss.analysis.database import Database
from unitgloss.analysis.migrations import VERSIONS
from unitgloss.common import UserError

OLD_DUCKDB = Path(sys.prefix, "duckdb-1.4")  # the Makefile installs it
VERSION = "SELECT value::INTEGER FROM run WHERE key = 'format_version'"
COLUMNS = """
    SELECT table_name, column_index, column_name, data_type FROM duckdb_columns()
    WHERE NOT internal ORDER BY ALL
"""
COUNT_VALUES = """
import duckdb, json, sys
with duckdb.connect(sys.argv[1], read_only=True) as run:
    names = run.sql("SELECT table_name FROM information_schema.tables WHERE table_name[1] <> '_'")
    counts = {
        name: run.sql(f"SELECT count(COLUMNS(*)) FROM {name}").fetchall()[0]
        for (name,) in names.fetchall()
    }
print(json.dumps([duckdb.__version__, counts]))
"""


@pytest.fixture
def old(tmp_path):
    return unpack(RELEASED / "version1", tmp_path)


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    """Runs that today's code has made with the commands of the stored ones."""
    folder = unpack(RELEASED / "version1", tmp_path_factory.mktemp("new"))
    return add_every_job(folder, "jobs.duckdb"), add_every_diagnosis(folder, "diagnoses.duckdb")


def explain(folder, name="classifier.duckdb", **options):
    options = {"parser": "ngram", "top_k": 3} | options
    return jobs.explain(folder / "classifier", folder / "corpus.csv", folder / name, **options)


def test_the_newest_version_has_its_step():
    assert list(VERSIONS) == list(range(1, FORMAT_VERSION + 1))


def test_reading_leaves_an_old_run_as_it_is(old, cli):
    db = old / "classifier.duckdb"
    before = db.read_bytes()
    assert cli("show", db, "conv1", 0)[0] == 0
    assert all(jobs.study(db, ["granularity", "loss_effect"], sample=100).values())
    assert jobs.why(db, text_id=0).spans
    assert db.read_bytes() == before


def test_a_job_of_another_model_leaves_an_old_run_as_it_is(old):
    before = {db: db.read_bytes() for db in old.glob("*.duckdb")}
    with pytest.raises(UserError, match="another model"):
        explain(old, "language.duckdb")
    with pytest.raises(UserError, match="another model"):
        diagnostics.score(old / "language", "agreement", old / "classifier.duckdb", limit=1)
    assert {db: db.read_bytes() for db in old.glob("*.duckdb")} == before


@pytest.mark.slow
def test_a_migrated_run_redoes_nothing_and_equals_a_new_one(old, new, stages_run):
    # Where a probe's solver stops depends on the processor, so these are held to the stored rows.
    stored = public_tables(old / "language.duckdb")
    fitted = [name for name in stored if name.startswith(("probe", "intervention"))]
    # So does the order of two phrases whose occlusion ties. Their `scores` are compared.
    tied = ["occlusion_alignments.concept_id", "occlusion_alignments.concept"]
    tied += ["length_bias.characters", "length_bias.words"]
    ranked = query(old / "classifier.duckdb", ranking := "FROM occlusion_alignments ORDER BY ALL")
    migrated = add_every_job(old, "classifier.duckdb"), add_every_diagnosis(old, "language.duckdb")
    # Version 1 did these two again at every call, and kept no record of their inputs.
    assert stages_run == ["vectors", "states:text/plots"]
    for ours, theirs in zip(migrated, new, strict=True):
        assert query(ours, VERSION) == [(FORMAT_VERSION,)]
        assert query(ours, COLUMNS) == query(theirs, COLUMNS)
        assert_same_tables(ours, theirs, leave_out=["ablation_margins", *fitted, *tied])
        assert query(ours, "FROM ablation_margins") == []  # version 1 did not measure them
    assert query(migrated[0], ranking) == ranked
    kept = public_tables(old / "language.duckdb")
    for name in fitted:
        assert kept[name].select(stored[name].column_names) == stored[name], name


def test_a_change_to_a_migrated_run_clears_what_version_1_made(old):
    db = explain(old, top_m=1)
    for table in ("twin", "insertion", "ablation", "second_evidence", "_vectors"):
        assert query(db, f"FROM {table}") == []
    assert query(db, "FROM own_concepts")

    job = old / "language", "agreement"
    replaced = diagnostics.probe(
        *job, old / "language.duckdb", agreement=True, limit=3, layers="lstm0.h"
    )
    fresh = diagnostics.probe(*job, old / "fresh.duckdb", agreement=True, limit=3, layers="lstm0.h")
    for table in ("probe_scores", "probe_weights", "probe_masking", "_states", "_generalisation"):
        assert len(replaced.table(table)) == len(fresh.table(table)), table


def test_grounded_scores_of_version_1_are_not_trusted(old, stages_run):
    """That release kept them when --top-m changed."""
    with duckdb.connect(old / "classifier.duckdb") as connection:
        connection.execute("UPDATE run SET value = 'grounded' WHERE key = 'score'")
    explain(old, score="grounded")
    assert stages_run[:2] == ["grounded", "alignments"]


def test_a_version_1_run_that_was_killed_before_it_recorded_its_seed_resumes(old, stages_run):
    db = old / "classifier.duckdb"
    whole = query(db, "FROM alignments ORDER BY ALL")
    with duckdb.connect(db) as connection:
        connection.execute("""
            UPDATE run SET value = 'pending' WHERE regexp_full_match(key, 'stage.*state')
                AND NOT regexp_matches(key, '[.](texts|sweep|top_texts|morphemes|parse|candid)');
            UPDATE run SET value = 'running' WHERE key = 'stage.draws.state';
            DELETE FROM run WHERE key IN ('seed', 'score', 'top_m');
        """)
    explain(old)
    assert stages_run[0] == "draws"
    assert query(db, "SELECT * EXCLUDE (doa) FROM alignments ORDER BY ALL") == [
        row[:-1] for row in whole
    ]


def test_a_huge_sample_that_crashed_version_1_is_no_obstacle(old):
    db = old / "classifier.duckdb"
    whole = len(jobs.study(db, "loss_effect")["loss_effect"])
    with duckdb.connect(db) as connection:
        entries = [
            ("stage.loss_effect.sample", str(10**50)),
            ("stage.loss_effect.state", "running"),
        ]
        connection.executemany("INSERT OR REPLACE INTO run VALUES (?, ?)", entries)
    assert len(jobs.study(db, "loss_effect")["loss_effect"]) == whole > 0


def kill_at_the_end_of_the_migration():
    record = Database.record

    def record_and_die(self, values):
        record(self, values)
        if "format_version" in values:
            os.kill(os.getpid(), signal.SIGKILL)

    Database.record = record_and_die


def test_a_kill_during_a_migration_loses_nothing(old, stages_run):
    db = old / "classifier.duckdb"
    untouched = shutil.copy(db, old / "untouched.duckdb")
    status, _ = run_forked("validate", db, before=kill_at_the_end_of_the_migration)
    assert status == -signal.SIGKILL
    assert query(db, VERSION) == [(1,)]
    assert query(db, COLUMNS) == query(untouched, COLUMNS)
    assert_same_tables(db, untouched)
    jobs.validate(db, texts=2)
    assert query(db, VERSION) == [(FORMAT_VERSION,)]
    assert stages_run == []


def test_a_users_own_tables_survive_a_migration(old):
    db = old / "classifier.duckdb"
    with duckdb.connect(db) as connection:
        connection.execute("CREATE TABLE mine AS SELECT 1; CREATE TABLE _stages AS SELECT 2")
    with pytest.raises(UserError, match=r"Rename it.*_stages"):
        explain(old)
    with duckdb.connect(db) as connection:
        connection.execute("ALTER TABLE _stages RENAME TO also_mine")
    with open_run(explain(old)) as run:
        assert run.settings["format_version"] == str(FORMAT_VERSION)
    assert query(db, "FROM mine, also_mine") == [(1, 2)]


@pytest.mark.slow
def test_duckdb_1_4_reads_every_public_table_of_a_new_run(new, old):
    assert OLD_DUCKDB.is_dir(), "`make test` installs it"

    def counts(db, **environment):
        command = [sys.executable, "-c", COUNT_VALUES, db]
        return json.loads(subprocess.check_output(command, env=os.environ | environment))

    for db in (*new, explain(old, "in_shards.duckdb", shards=old / "shards")):
        version, found = counts(db, PYTHONPATH=str(OLD_DUCKDB))
        assert version.startswith("1.4.")
        assert found == counts(db)[1]
        assert any(found["activations"] + found["states"])
