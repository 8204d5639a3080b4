"""`assert_same_tables`, on which the tests of resuming, Ray and Triton rest."""

import shutil

import duckdb
import pytest

from support import assert_same_tables

ROUNDING = "UPDATE _activations SET activation = activation + 1e-6;"


@pytest.fixture
def changed(finished_run, tmp_path):
    def change(sql, name="changed"):
        db = shutil.copy(finished_run, tmp_path / f"{name}.duckdb")
        with duckdb.connect(db) as connection:
            connection.execute(sql)
        return db

    return change


@pytest.mark.parametrize(
    ("sql", "where"),
    [
        ("UPDATE _evidence SET auc = auc + 0.001 WHERE unit = 1", "evidence.auc"),
        (ROUNDING + "UPDATE _evidence SET auc = auc + 0.003 WHERE unit = 1", "evidence.auc"),
        ("UPDATE _evidence SET auc = NULL WHERE concept_id IS NULL", "evidence.auc"),
        ("UPDATE _evidence SET verdict = 'supported' WHERE unit = 1", "evidence.verdict"),
        (ROUNDING + "UPDATE _evidence SET verdict = 'weak' WHERE unit = 1", "evidence.verdict"),
        ("DELETE FROM bottom_texts WHERE unit = 1", "bottom_texts"),
    ],
)
def test_a_wrong_result_is_caught(sql, where, changed, finished_run):
    with pytest.raises(AssertionError, match=where):
        assert_same_tables(changed(sql), finished_run)


def test_rounding_in_the_activations_may_move_an_auc_a_little(changed, finished_run):
    assert_same_tables(changed(ROUNDING + "UPDATE _evidence SET auc = auc + 0.001"), finished_run)


@pytest.mark.slow
def test_a_new_table_is_compared_if_both_runs_hold_it(changed, finished_run):
    one, same, other = (
        changed(f"CREATE TABLE novel AS SELECT [0.5, {value}]::FLOAT[] AS scores", name=value)
        for value in (1, 1.00001, 2)
    )
    assert_same_tables(one, finished_run)
    assert_same_tables(one, same)
    assert_same_tables(one, other, leave_out=["novel"])
    with pytest.raises(AssertionError, match=r"novel\.scores"):
        assert_same_tables(one, other)
