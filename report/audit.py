"""The pages of a classifier's shortcuts and errors."""

import json
from collections.abc import Iterator
from dataclasses import asdict

from ..analysis import Run
from ..analysis.audit import best_units, confusion
from ..analysis.run import Row
from ..jobs.audit.why import stored_explanations
from .page import Page
from .queries import done

BEST_UNITS = 5  # for each of the user's concepts


def pages(run: Run) -> Iterator[Page]:
    classes = json.loads(run.settings.get("classes", "[]"))
    if not classes or not done(run, "examples"):
        return
    if done(run, "effects") or done(run, "own_effects"):
        yield _shortcuts(run)
    if done(run, "predictions") and (splits := run.sql("FROM accuracy").to_pylist()):
        yield _errors(run, splits)
    scripts = ("asking", "explanation", "why")
    yield Page("why", "Why", {"classes": classes}, scripts, ("audit",), live=True)


def _shortcuts(run: Run) -> Page:
    found = {
        "mined": run.sql("FROM shortcuts") if done(run, "effects") else None,
        "own": run.sql("FROM own_concepts") if done(run, "own_effects") else None,
        "best": best_units(run, BEST_UNITS),
    }
    context = {"by_labels": run.settings["classes_from"] == "labels"}
    return Page("shortcuts", "Shortcuts", context, ("shortcuts",), ("audit",), {"shortcuts": found})


def _errors(run: Run, splits: list[Row]) -> Page:
    explained = stored_explanations(run)
    texts = run.sql("SELECT text_id, split FROM texts SEMI JOIN explanations USING (text_id)")
    of_text = {row["text_id"]: row for row in texts.to_pylist()}
    data = {"errors": [asdict(each) | of_text[text_id] for text_id, each in explained.items()]}
    context = {"splits": [row | {"confusion": confusion(run, row["split"])} for row in splits]}
    return Page("errors", "Errors", context, ("explanation", "errors"), ("audit",), data)
