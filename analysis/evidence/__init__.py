"""Judging labels: how well "contains the concept" predicts a unit."""

import math

import pyarrow as pa

from ..database import Database
from .near_duplicates import find_left_out
from .ranks import count_ranks

_TABLES = "unit_rows text_columns tests test_concepts concept_columns beyond counts scored p_values"


def judge(
    database: Database,
    *,
    texts: str,
    labels: str,
    occurrences: str,
    run: str = "main",
    leave_out_top_texts: bool = True,
    targeted: bool = False,
) -> None:
    """Fill the temporary table `verdicts`, which has the columns of `_evidence`.

    Args:
        texts: A query for the `text_id` of each text to judge on.
        labels: A query for each `layer`, `unit` and `concept_id` to judge.
        occurrences: A query for each `concept_id` and the `text_id` of a text that contains it.
        run: The run that those texts and their activations are in: this one, or an attached one.
        leave_out_top_texts: Whether to leave out the texts that chose a unit's concepts, and their
            near-duplicates.
        targeted: Whether these are the labels for which --keep has swept texts beyond its sample.
    """
    sampled = database.value(f"SELECT count(*) FROM {run}.run WHERE key = 'keep'")
    kept = f"text_id IN (SELECT text_id FROM {run}._kept)" if sampled else "true"
    views = {
        "judged_texts": f"""
            SELECT text_id, position, left(text, seen) AS text, length, {kept} AS kept
            FROM {run}._texts SEMI JOIN ({texts}) USING (text_id)
        """,
        "judged_ranges": f"FROM {run}._ranges",
        "judged_labels": labels,
        "judged_occurrences": occurrences,
        "judged_beyond": f"FROM _beyond_sample WHERE {targeted}",
        "judged_reaches": f"""
            SELECT *, draws / (SELECT value::INTEGER FROM run WHERE key = 'keep') AS reach
            FROM _reaches WHERE {targeted}
        """,
    }
    for name, query in views.items():
        database.execute(f"CREATE OR REPLACE TEMPORARY VIEW {name} AS {query}")
    database.run_script("evidence/tests")
    left_out = find_left_out(database) if leave_out_top_texts else None
    database.keep("counts", count_ranks(database, run, left_out))
    database.run_script("evidence/scores")
    tested = database.query("SELECT test, z FROM scored WHERE z IS NOT NULL")
    one_sided = [math.erfc(z / math.sqrt(2)) / 2 for z in tested["z"].to_pylist()]
    database.keep("p_values", tested.append_column("p_value", pa.array(one_sided, pa.float64())))
    database.run_script("evidence/verdicts")
    for name in views:
        database.execute(f"DROP VIEW {name}")
    for name in _TABLES.split():
        database.execute(f"DROP TABLE temp.{name}")
