"""`unitgloss show`: a run's summary, a layer's units or a unit's card."""

import json
from collections.abc import Iterator

from rich.console import RenderableType

from ..analysis import Run, open_run
from ..common.files import PathLike
from ..jobs.stage import DONE
from ..jobs.stages import EXPLAIN
from ..jobs.status import swept_only, unfinished
from . import diagnoses
from .card import card, label, tested_auc, verdict
from .predictions import predictions
from .tables import console, plain, table


def show(file: PathLike, layer: str | None = None, unit: int | None = None) -> None:
    with open_run(file) as run:
        if layer is None:
            parts = [*summary(run), *predictions(run), *_unfinished(run)] if run.has_corpus else []
            parts += diagnoses.listing(run)
        elif diagnoses.is_diagnosis(layer) and unit is None:
            parts = [*diagnoses.details(run, layer)]
        else:
            parts = [*(layer_table(run, layer) if unit is None else card(run, layer, unit))]
            parts += _unfinished(run)
        console().print(*parts, sep="\n")


def summary(run: Run) -> Iterator[RenderableType]:
    settings = run.settings
    [counts] = run.sql(
        "SELECT count(*) AS texts, (SELECT count(*) FROM skipped) AS skipped FROM texts"
    ).to_pylist()
    first, *others = json.loads(settings["corpus"])
    corpus = first + (f" and {len(others)} more" if others else "")
    chosen = [
        name for stage in EXPLAIN for name in stage.settings if settings.get(name, "0") != "0"
    ]
    seconds = sum(float(value) for key, value in settings.items() if key.endswith(".seconds"))
    seconds -= sum(row["seconds"] or 0 for row in run.diagnoses())
    yield plain(f"{settings['model']} on {corpus}", "bold")
    yield plain(
        f"{counts['texts']:,} texts of mean length {settings['mean_length']}, "
        f"{counts['skipped']:,} rows skipped, {seconds:,.0f} s"
    )
    yield plain("".join(f"--{name.replace('_', '-')} {settings[name]} " for name in chosen), "dim")
    layers = run.summary().to_pylist()
    if settings["stage.evidence.state"] != DONE:
        swept = settings["stage.top_texts.state"] == DONE
        names = ("layer", "units", "dead")[: 2 + swept]
        yield table([{name: row[name] for name in names} for row in layers])
        return
    verdicts = run.verdicts()
    headings = {"twin": "supported in twin", "second": "in second corpus", "too_rare": "too rare"}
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
    yield table(
        [
            {
                "unit": row["unit"],
                "concepts": plain(" | ", "dim").join(
                    plain(label(c)) for c in row["concepts"] or []
                ),
                "verdict": verdict("dead" if row["dead"] else row["verdict"]),
                "AUC": tested_auc(row),
                "texts": row["support"],
                "inclusion": row["inclusion"],
                "max": row["max_activation"],
            }
            for row in run.layer(layer).to_pylist()
        ]
    )


def _unfinished(run: Run) -> Iterator[RenderableType]:
    if swept_only(run):
        yield plain("\nNo concepts yet: `unitgloss explain` with this --db adds them.", "yellow")
    if names := ", ".join(unfinished(run)):
        message = f"This run is unfinished, at {names}. Repeat its command to resume it."
        yield plain(f"\n{message}", "yellow")
