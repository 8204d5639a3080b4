"""The pages of a classifier's shortcuts and errors."""

import json
from collections.abc import Iterator
from dataclasses import asdict

from ..analysis import Run
from ..analysis.audit import MOST_CLASSES, best_units, confusion
from ..analysis.run import Row
from ..jobs.audit.cues import Cue
from ..jobs.audit.edits import put
from ..jobs.audit.explanation import stored_explanations
from .page import Page
from .queries import query

BEST_UNITS = 5  # for each of the user's concepts
MOST_ERRORS = 5000  # that are listed


def pages(run: Run) -> Iterator[Page]:
    classes = json.loads(run.settings.get("classes", "[]"))
    if not classes or not run.done("examples"):
        return
    if run.done("effects") or run.done("own_effects"):
        yield _shortcuts(run)
    if run.done("predictions") and (splits := run.sql("FROM accuracy").to_pylist()):
        yield _errors(run, splits, as_matrix=len(classes) <= MOST_CLASSES)
    scripts = ("question_form", "explanation", "pages/why")
    yield Page("why", "Why", {"classes": classes}, scripts, ("audit",), live=True)


def _shortcuts(run: Run) -> Page:
    findings = "FROM _findings WHERE (cue_id < 0) = ? ORDER BY rank"
    found = {
        "mined": run.sql(findings, False) if run.done("effects") else None,
        "own": run.sql(findings, True) if run.done("own_effects") else None,
        "best": best_units(run, BEST_UNITS),
        "trials": [_trial(run, row) for row in query(run, "audit/trials").to_pylist()],
    }
    context = {"by_labels": run.settings["classes_from"] == "labels"}
    scripts, data = ("index", "pages/shortcuts"), {"shortcuts": found}
    return Page("shortcuts", "Shortcuts", context, scripts, ("audit",), data)


def _trial(run: Run, row: Row) -> Row:
    """The text with the cue in it, and where that is."""
    text = put(row["text"], row["start"], row["string"]) if row["inserting"] else row["text"]
    spans = Cue(row["strings"], row["regexes"], run.fold).find(text)
    shown = ("cue_id", "text_id", "inserting", "before", "after")
    return {name: row[name] for name in shown} | {"text": text, "spans": spans}


def _errors(run: Run, splits: list[Row], as_matrix: bool) -> Page:
    errors = {
        "listed": query(run, "audit/errors", MOST_ERRORS),
        "explained": {key: asdict(each) for key, each in stored_explanations(run).items()},
        "cells": run.sql("FROM confusion WHERE actual <> predicted"),
    }
    splits = [row | {"confusion": confusion(run, row["split"])} for row in splits]
    context, scripts = {"splits": splits, "as_matrix": as_matrix}, ("explanation", "pages/errors")
    return Page("errors", "Errors", context, scripts, ("audit",), {"errors": errors})
