"""Judging labels: how well "contains the concept" predicts a unit."""

import numpy as np
import pyarrow as pa

from .database import Database


def judge(
    database: Database,
    *,
    texts: str,
    labels: str,
    occurrences: str,
    run: str = "main",
    leave_out_top_texts: bool = True,
) -> None:
    """Fill the temporary table `verdicts`, which has the columns of `_evidence`.

    Args:
        texts: A query for the `text_id` of each text to judge on.
        labels: A query for each `layer`, `unit` and `concept_id` to judge.
        occurrences: A query for each `concept_id` and the `text_id` of a text that contains it.
        run: The run that those texts and their activations are in: this one, or an attached one.
        leave_out_top_texts: Whether to leave out the texts that chose a unit's concepts, and their
            near-duplicates.
    """
    arguments = {
        "judged_texts": f"""
            SELECT text_id, left(text, seen) AS text, length
            FROM {run}._texts SEMI JOIN ({texts}) USING (text_id)
        """,
        "judged_activations": f"FROM {run}.activations",
        "judged_ranges": f"FROM {run}._ranges",
        "judged_labels": labels,
        "judged_occurrences": occurrences,
    }
    for name, query in arguments.items():
        database.execute(f"CREATE OR REPLACE TEMPORARY VIEW {name} AS {query}")
    if leave_out_top_texts:
        database.run_script("evidence/near_duplicates")
    else:
        database.execute("CREATE OR REPLACE TEMPORARY TABLE left_out AS FROM top_texts LIMIT 0")
    database.run_script("evidence/scores")
    database.keep("significance", _significance(database.query("FROM tests WHERE z IS NOT NULL")))
    database.run_script("evidence/verdicts")
    for name in arguments:
        database.execute(f"DROP VIEW {name}")


def _significance(tests: pa.Table) -> pa.Table:
    """One-sided p-values, and Benjamini and Hochberg's correction of them: over the units, and
    apart from that over their single concepts."""
    from scipy import stats  # slow to import, and only jobs need it

    p_values = stats.norm.sf(tests["z"].to_numpy())
    q_values, whole = np.empty_like(p_values), tests["concept_id"].is_null().to_numpy()
    for family in (whole, ~whole):
        q_values[family] = stats.false_discovery_control(p_values[family])
    return pa.table({"test": tests["test"], "p_value": p_values, "q_value": q_values})
