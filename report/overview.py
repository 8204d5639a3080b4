"""The first page: what was run, what was not, and how far the labels hold."""

import json
from collections.abc import Iterator
from pathlib import PureWindowsPath

from ..analysis import Run
from ..analysis.glosses import glosses_by_layer
from ..analysis.scripts import script
from ..analysis.stage_states import PENDING, corpus_stages_in, seconds_of, state_of
from ..jobs.alignment.stages import EXPLAIN
from ..jobs.alignment.status import options_of, swept_only
from ..jobs.studies.catalogue import CATALOGUE
from .cards import Cards
from .page import Page
from .queries import query

CLEAREST = 12  # units
CHECKS = {
    "insertion": "insertion",
    "ablation": "ablation",
    "twin": "the untrained twin",
    "second_corpus": "a second corpus",
}

TEXTS = "SELECT count(*) AS texts, count(*) FILTER (truncated) AS truncated FROM texts"
SKIPPED = "SELECT reason, count(*) AS rows FROM skipped GROUP BY reason ORDER BY 2 DESC, 1"
SUPPORTED_CONCEPTS = """
    SELECT concept, kind, count(*) AS units
    FROM alignments JOIN concept_evidence USING (layer, unit, concept_id)
    WHERE verdict = 'supported' GROUP BY ALL ORDER BY units DESC, concept, kind LIMIT 24
"""


def page(run: Run, cards: Cards | None) -> Page:
    settings = run.settings
    context: dict[str, object] = {
        "has_corpus": run.has_corpus,
        "version": settings["version.unitgloss"],
        "diagnoses": [row | {"data": _names(row["data"])} for row in run.diagnoses()],
    }
    if run.has_corpus:
        layers = run.sql(script("summaries/verdicts")).to_pylist()
        context |= {
            "corpus": _names(settings["corpus"]),
            **run.sql(TEXTS).to_pylist()[0],
            "mean_length": int(settings["mean_length"]),
            "skipped": run.sql(SKIPPED).to_pylist(),
            "layers": layers,
            "glosses": glosses_by_layer(run) if run.done("glosses") else None,
            "judged": run.done("evidence"),
            "swept_only": swept_only(run),
            "options": {flag: _without_folders(value) for flag, value in options_of(run).items()},
            "stages": list(_stages(settings)),
            "checks": {check: run.done(stage) for stage, check in CHECKS.items()},
            "studies_left": _studies_left(run),
            "shading": cards.shading if cards else "",
            "clearest": query(run, "clearest", CLEAREST).to_pylist(),
            "concepts": run.sql(SUPPORTED_CONCEPTS).to_pylist(),
        }
    return Page("index", "Overview", context, styles=("overview",))


def _stages(settings: dict[str, str]) -> Iterator[tuple[str, str, float]]:
    """The name, state and seconds of each stage that was started, other than those of diagnoses."""
    found = corpus_stages_in(settings)
    for name in dict.fromkeys(["texts", *(stage.name for stage in EXPLAIN), *found]):
        if (state := state_of(settings, name)) != PENDING:
            yield name, state, seconds_of(settings, name)


def _without_folders(option: str) -> str:
    kind, colon, path = option.partition(":")  # as in benepar:PATH
    return kind + colon + PureWindowsPath(path).name


def _studies_left(run: Run) -> list[str]:
    return [
        name
        for name, study in CATALOGUE.items()
        if not all(run.done(stage.name) for stage in study.needs)
    ]


def _names(stored: str) -> list[str]:
    """File names without their folders, since reports are shared. Both / and \\ are separators."""
    return [PureWindowsPath(str(source)).name for source in json.loads(stored)]
