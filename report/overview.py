"""The first page: what was run, what was not, and how far glosses and concepts hold."""

import json
from collections.abc import Iterator
from pathlib import PureWindowsPath

from ..analysis import Run
from ..analysis.glosses import dictionary_fit, glosses_by_layer
from ..analysis.scripts import script
from ..analysis.stage_states import PENDING, corpus_stages_in, seconds_of, state_of
from ..jobs.alignment.stages import EXPLAIN
from ..jobs.alignment.status import options_of, swept_only
from ..jobs.studies.catalogue import CATALOGUE
from .deck import Deck
from .page import Page
from .queries import query

CLEAREST, BEST = 12, 8  # units, by their concepts and by their glosses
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


def page(deck: Deck) -> Page:
    run, settings = deck.run, deck.run.settings
    context: dict[str, object] = {
        "has_corpus": run.has_corpus,
        "version": settings["version.unitgloss"],
        "diagnoses": [row | {"data": _names(row["data"])} for row in run.diagnoses()],
    }
    if run.has_corpus:
        glossed = run.done("glosses")
        swept = run.done("top_texts") or not glossed
        sizes = {layer: len(ids) for layer, ids in (deck.swept | deck.glossed).ids.items()}
        context |= {
            "corpus": _names(settings["corpus"]),
            **run.sql(TEXTS).to_pylist()[0],
            "mean_length": int(settings["mean_length"]),
            "skipped": run.sql(SKIPPED).to_pylist(),
            "layers": run.sql(script("summaries/verdicts")).to_pylist() if swept else [],
            "sizes": sizes or run.layer_sizes,
            "glosses": glosses_by_layer(run).to_pylist() if glossed else [],
            "best_glosses": query(run, "best_glosses", BEST).to_pylist() if glossed else [],
            "dictionary": dictionary_fit(run),
            "judged": run.done("evidence"),
            "swept_only": swept_only(run),
            "options": {flag: _without_folders(value) for flag, value in options_of(run).items()},
            "gloss_options": _gloss_options(run) if glossed else {},
            "stages": list(_stages(settings)),
            "checks": _checks(run, swept),
            "studies_left": _studies_left(run) if swept else [],
            "shading": deck.cards.shading if deck.cards else "",
            "clearest": query(run, "clearest", CLEAREST).to_pylist(),
            "concepts": run.sql(SUPPORTED_CONCEPTS).to_pylist(),
        }
    return Page("index", "Overview", context, styles=("overview",))


def _gloss_options(run: Run) -> dict[str, int]:
    [row] = run.sql("SELECT parameters FROM _stages WHERE name = 'glosses'").to_pylist()
    given = json.loads(row["parameters"])
    return {f"--{name}": given[name] for name in ("terms", "sites", "seed") if given.get(name)}


def _checks(run: Run, swept: bool) -> dict[str, bool]:
    """Those that `validate` can make of this run, and whether it has."""
    checks = {check: run.done(stage) for stage, check in CHECKS.items()} if swept else {}
    if run.done("glosses"):
        checks["the glosses' untrained twin"] = run.done("twin_glosses")
    if run.done("promoted_tokens"):
        checks["ablation at each token"] = run.done("token_ablation")
    return checks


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
