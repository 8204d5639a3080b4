"""What the diagnostics share, through a command of the tests' own that counts tokens."""

import shutil

import duckdb
import pyarrow as pa
import pytest

from support import assert_same_tables, query, tiny_model
from unitgloss.analysis import scripts
from unitgloss.common import UserError
from unitgloss.diagnostics.diagnosis import diagnose
from unitgloss.jobs import explain
from unitgloss.serving.model import load_model

TEXTS = ["a  b", "a  b", "", "river", "stones"]
TABLES = """
    CREATE TABLE lines (diagnosis VARCHAR, item_id INTEGER, text VARCHAR);
    CREATE TABLE counts (diagnosis VARCHAR, item_id INTEGER, tokens INTEGER);
"""
WORK = "SELECT item_id AS item, item_id, text FROM lines WHERE diagnosis = $diagnosis"


@pytest.fixture
def count(tiny, tmp_path, monkeypatch):
    sql = shutil.copytree(scripts.SQL, tmp_path / "sql")
    (sql / "work" / "count.sql").write_text(WORK)
    with (sql / "diagnostics" / "schema" / "diagnoses.sql").open("a") as schema:
        schema.write(TABLES)
    monkeypatch.setattr(scripts, "SQL", sql)

    def run(db, data="a.txt", texts=TEXTS, times=1, fail_at=None, model=tiny, **options):
        seen = []

        def task(inference, shard):
            if fail_at in shard["item_id"].to_pylist():
                raise KeyboardInterrupt
            seen.extend(shard["item_id"].to_pylist())
            lengths = inference.encode(shard["text"].to_pylist()).lengths
            return pa.table({"item_id": shard["item_id"], "tokens": times * lengths})

        with diagnose(
            "score",
            load_model(model),
            db,
            data=data,
            items={"lines": pa.table({"item_id": range(len(texts)), "text": texts})},
            settings={"times": times},
            options=options,
        ) as each:
            each.shards("count", work="count", writes="counts", noun="x", shard_size=2, task=task)
        return each.result, sorted(seen)

    return run


def counts(result):
    return result.table("counts").sort_by("item_id")["tokens"].to_pylist()


def test_a_diagnosis_resumes_and_replaces_only_its_own_rows(count, tmp_path, cli):
    db = tmp_path / "run.duckdb"
    other, _ = count(db, "b.txt.gz", ["old"])
    with pytest.raises(KeyboardInterrupt):
        count(db, fail_at=4)
    assert "unfinished" in cli("show", db)[1]
    assert "unfinished" in cli("show", db, "score:a")[1]
    result, seen = count(db, "moved/a.txt")
    assert (result.diagnosis, seen, counts(result)) == ("score:a", [4], [4, 4, 0, 5, 6])
    assert result.table("lines")["text"].to_pylist() == TEXTS
    assert count(db)[1] == []
    assert counts(count(db, times=2)[0]) == [8, 8, 0, 10, 12]
    assert counts(count(db, texts=["edited"])[0]) == [6]
    assert count(db, texts=["edited"], overwrite=True)[1] == [0]
    assert (other.diagnosis, counts(other)) == ("score:b", [3])
    assert query(db, "SELECT DISTINCT state FROM diagnoses") == [("done",)]


def test_a_users_copy_of_a_table_outlives_the_diagnosis(count, tmp_path):
    count(db := tmp_path / "run.duckdb")
    with duckdb.connect(db) as connection:
        connection.execute("CREATE TABLE mine AS FROM counts")
    count(db, times=2)
    assert query(db, "SELECT sum(tokens) FROM mine") == [(19,)]


def test_another_model_or_other_data_of_the_same_name_is_refused(count, tmp_path, cli):
    result, _ = count(db := tmp_path / "run.duckdb")
    with pytest.raises(UserError, match="another --name"):
        count(db, "elsewhere/a.txt", ["other"])
    with pytest.raises(UserError, match="another model, tiny"):
        count(db, model=tiny_model(tmp_path / "other", seed=1), overwrite=True)
    with pytest.raises(UserError, match="another model, tiny"):
        explain(tmp_path / "other", ["A text."], db)
    with pytest.raises(UserError, match="--name must not"):
        count(db, name="a/b")
    assert counts(result) == [4, 4, 0, 5, 6]
    assert "only diagnostics" in cli("show", db, "conv0")[2]
    assert "It has score:a" in cli("show", db, "score:b")[2]


def test_a_corpus_and_diagnostics_share_a_file(count, tiny, corpus, finished_run, tmp_path, cli):
    first, _ = count(db := tmp_path / "run.duckdb")
    explain(tiny, corpus, db, parser="ngram")
    second, _ = count(db, name="later")
    assert_same_tables(db, finished_run, leave_out=["diagnoses"])
    assert counts(first) == counts(second) == [4, 4, 0, 5, 6]
    assert all(part in cli("show", db)[1] for part in ("80 texts", "score:a", "score:later"))
