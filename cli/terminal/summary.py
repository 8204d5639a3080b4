"""A run's summary, and a layer's units."""

from collections.abc import Iterator

from rich.console import RenderableType

from ...analysis import Run
from ...analysis.run import VERDICTS
from ...analysis.scripts import script
from ...analysis.stage_states import corpus_stages_in, seconds_of
from ...jobs.alignment.status import options_of, swept_only, unfinished
from .card import label, verdict
from .tables import files_named, plain, table


def summary(run: Run) -> Iterator[RenderableType]:
    settings = run.settings
    [counts] = run.sql(
        "SELECT count(*) AS texts, (SELECT count(*) FROM skipped) AS skipped FROM texts"
    ).to_pylist()
    seconds = sum(seconds_of(settings, stage) for stage in corpus_stages_in(settings))
    yield plain(f"{settings['model']} on {files_named(settings['corpus'])}", "bold")
    yield plain(
        f"{counts['texts']:,} texts of mean length {settings['mean_length']}, "
        f"{counts['skipped']:,} rows skipped, {seconds:,.0f} s"
    )
    yield plain(" ".join(map(" ".join, options_of(run).items())), "dim")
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
        "\nUnits by the evidence for their labels, on texts that did not choose them", "bold"
    )
    yield table(known.rename_columns([headings.get(n, n) for n in known.column_names]).to_pylist())
    yield plain("\nThe paper's measures, on which untrained networks score well too", "bold")
    for row in layers:
        share = row["interpretable"]
        row["interpretable"] = None if share is None else f"{share:.0%}"
        del row["units"], row["dead"]
    yield table(layers)


def layer_table(run: Run, layer: str) -> Iterator[RenderableType]:
    run.require(layer)
    yield table(
        [
            {
                "unit": row["unit"],
                "concepts": plain(" | ", "dim").join(
                    plain(label(c)) for c in row["concepts"] or []
                ),
                "verdict": verdict("dead" if row["dead"] else row["verdict"]),
                # On a handful of texts, a high AUC would only mislead.
                "AUC": None if row["q_value"] is None else row["auc"],
                "texts": row["support"],
                "inclusion": row["inclusion"],
                "max": row["max_activation"],
            }
            for row in run.sql(script("summaries/units"), layer, VERDICTS).to_pylist()
        ]
    )


def warnings(run: Run) -> Iterator[RenderableType]:
    if swept_only(run):
        yield plain("\nNo concepts yet: `unitgloss explain` with this --db adds them.", "yellow")
    if names := ", ".join(unfinished(run)):
        message = f"This run is unfinished, at {names}. Repeat its command to resume it."
        yield plain(f"\n{message}", "yellow")
