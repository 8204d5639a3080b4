"""A run's summary, a layer's units and a unit's card. Each leads with glosses, if there are any."""

from collections.abc import Iterator

from rich.console import RenderableType

from ...analysis import Run
from ...analysis.glosses import glossed_layers, require_swept
from ...analysis.run import VERDICTS
from ...analysis.scripts import script
from ...analysis.stage_states import corpus_stages_in, seconds_of
from ...jobs.alignment.status import estimates, options_of, swept_only, unfinished
from .card import concept_card, concept_list, verdict
from .glosses import gloss_card, gloss_of, gloss_summary, gloss_table
from .tables import files_named, plain, score, table

UNGLOSSED = "FROM _ranges ANTI JOIN glosses USING (layer, unit) WHERE layer = ? LIMIT 1"


def summary(run: Run) -> Iterator[RenderableType]:
    settings = run.settings
    [counts] = run.sql(
        "SELECT count(*) AS texts, (SELECT count(*) FROM skipped) AS skipped FROM texts"
    ).to_pylist()
    seconds = sum(seconds_of(settings, stage) for stage in corpus_stages_in(settings))
    yield plain(f"{settings['model']} on {files_named(settings['corpus'])}", "bold")
    yield plain(
        f"{counts['texts']:,} texts of mean length {settings['mean_length']}, "
        f"{counts['skipped']:,} row{'s' * (counts['skipped'] != 1)} skipped, {seconds:,.0f} s"
    )
    if options := options_of(run):
        yield plain(" ".join(map(" ".join, options.items())), "dim")
    if glossed := run.done("glosses"):
        yield from gloss_summary(run)
    if not glossed or run.done("top_texts"):
        yield from _concept_summary(run)


def _concept_summary(run: Run) -> Iterator[RenderableType]:
    layers = run.sql(script("summaries/layers")).to_pylist()
    if not run.done("evidence"):
        names = ("layer", "units", "dead")[: 2 + run.done("top_texts")]
        yield table([{name: row[name] for name in names} for row in layers])
        return
    verdicts = run.sql(script("summaries/verdicts"))
    headings = {
        "twin": "supported in twin",
        "second": "in second corpus",
        "too_rare": "too rare",
        "too_common": "too common",
    }
    if not any(verdicts["too_common"].to_pylist()):  # most runs have none
        verdicts = verdicts.drop_columns("too_common")
    known = verdicts.select(
        [name for name in verdicts.column_names if not verdicts[name].null_count]
    )
    yield plain(
        "\nUnits by the evidence for their concepts, on texts that did not choose them", "bold"
    )
    yield table(known.rename_columns([headings.get(n, n) for n in known.column_names]).to_pylist())
    yield plain("\nThe paper's measures, on which untrained networks score well too", "bold")
    for row in layers:
        share = row["interpretable"]
        row["interpretable"] = None if share is None else f"{share:.0%}"
        del row["units"], row["dead"]
    yield table(layers)


def layer_table(run: Run, layer: str) -> Iterator[RenderableType]:
    if layer in glossed_layers(run):
        yield gloss_table(run, layer)
        if not run.sql(UNGLOSSED, layer).num_rows:
            return
        yield plain("")
    require_swept(run, layer)
    yield table(
        [
            {
                "unit": row["unit"],
                "concepts": concept_list(row),
                "verdict": verdict("dead" if row["dead"] else row["verdict"]),
                # On a handful of texts, a high AUC would only mislead.
                "AUC": None if row["q_value"] is None else score(row["auc"]),
                "texts": row["support"],
                "inclusion": row["inclusion"],
                "max": row["max_activation"],
            }
            for row in run.sql(script("summaries/units"), layer, VERDICTS).to_pylist()
        ]
    )


def card(run: Run, layer: str, unit: int, texts: int | None = None) -> Iterator[RenderableType]:
    """The unit's gloss, and then its concepts. With `texts`, a short card with that many texts."""
    if (gloss := gloss_of(run, layer, unit)) is None:
        require_swept(run, layer, unit)
    yield plain(f"{layer}, unit {unit}", "bold")
    if gloss is not None:
        yield from gloss_card(run, gloss, texts)
    if run.done("top_texts") and unit in run.layer_units.get(layer, ()):
        yield from [plain("")] * (gloss is not None)
        yield from concept_card(run, layer, unit, texts if gloss is None or not texts else 0)


def warnings(run: Run) -> Iterator[RenderableType]:
    if notice := estimates(run):
        yield plain(f"\n{notice}", "yellow")
    if swept_only(run):
        yield plain("\nNo concepts yet: `unitgloss explain` with this --db adds them.", "yellow")
    if names := ", ".join(unfinished(run)):
        message = f"This run is unfinished, at {names}. Repeat its command to resume it."
        yield plain(f"\n{message}", "yellow")
