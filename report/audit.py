"""The pages of a classifier's shortcuts and errors."""

import json
from collections.abc import Iterator
from dataclasses import asdict

from ..analysis import Run
from ..analysis.audit import best_units, confusion
from ..analysis.run import Row
from ..jobs.audit.explanation import stored_explanations
from .page import Page

BEST_UNITS = 5  # for each of the user's concepts


def pages(run: Run) -> Iterator[Page]:
    classes = json.loads(run.settings.get("classes", "[]"))
    if not classes or not run.done("examples"):
        return
    if run.done("effects") or run.done("own_effects"):
        yield _shortcuts(run)
    if run.done("predictions") and (splits := run.sql("FROM accuracy").to_pylist()):
        yield _errors(run, splits)
    scripts = ("question_form", "explanation", "pages/why")
    yield Page("why", "Why", {"classes": classes}, scripts, ("audit",), live=True)


def _shortcuts(run: Run) -> Page:
    found = {
        "mined": run.sql("FROM shortcuts") if run.done("effects") else None,
        "own": run.sql("FROM own_concepts") if run.done("own_effects") else None,
        "best": best_units(run, BEST_UNITS),
    }
    context = {"by_labels": run.settings["classes_from"] == "labels"}
    data = {"shortcuts": found}
    return Page("shortcuts", "Shortcuts", context, ("pages/shortcuts",), ("audit",), data)


def _errors(run: Run, splits: list[Row]) -> Page:
    explained = stored_explanations(run)
    texts = run.sql("SELECT text_id, split FROM texts SEMI JOIN explanations USING (text_id)")
    of_text = {row["text_id"]: row for row in texts.to_pylist()}
    data = {"errors": [asdict(each) | of_text[text_id] for text_id, each in explained.items()]}
    context = {"splits": [row | {"confusion": confusion(run, row["split"])} for row in splits]}
    return Page("errors", "Errors", context, ("explanation", "pages/errors"), ("audit",), data)
