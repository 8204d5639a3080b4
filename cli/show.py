"""`unitgloss show`: a run's summary, a layer's units or a unit's card."""

import json
from collections.abc import Iterator
from itertools import cycle

from rich.console import RenderableType
from rich.text import Text

from ..analysis import Run, open_run
from ..analysis.run import Row
from ..common.files import PathLike
from ..concepts.candidates import MORPHEME
from ..concepts.matching import Matcher
from ..jobs.stage import DONE
from ..jobs.stages import EXPLAIN, SWEEP
from .tables import cell, console, plain, table

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#e69f00", "#56b4e9", "#009e73", "#f0e442", "#cc79a7", "#d55e00")
SELECTIVITIES = ("replicate", "one_instance", "inclusion", "random")


def show(file: PathLike, layer: str | None = None, unit: int | None = None) -> None:
    with open_run(file) as run:
        if layer is None:
            parts = summary(run)
        else:
            parts = layer_table(run, layer) if unit is None else card(run, layer, unit)
        console().print(*parts, *_unfinished(run), sep="\n")


def summary(run: Run) -> Iterator[RenderableType]:
    settings = run.settings
    [counts] = run.sql(
        "SELECT count(*) AS texts, (SELECT count(*) FROM skipped) AS skipped FROM texts"
    ).to_pylist()
    first, *others = json.loads(settings["corpus"])
    corpus = first + (f" and {len(others)} more" if others else "")
    chosen = [name for stage in EXPLAIN for name in stage.settings if name in settings]
    seconds = sum(float(value) for key, value in settings.items() if key.endswith(".seconds"))
    yield plain(f"{settings['model']} on {corpus}", "bold")
    yield plain(
        f"{counts['texts']:,} texts of mean length {settings['mean_length']}, "
        f"{counts['skipped']:,} rows skipped, {seconds:,.0f} s"
    )
    yield plain("".join(f"--{name.replace('_', '-')} {settings[name]} " for name in chosen), "dim")
    layers = run.summary().to_pylist()
    for row in layers:
        share = row["interpretable"]
        row["interpretable"] = None if share is None else f"{share:.0%}"
    if settings["stage.alignments.state"] != DONE:
        swept = settings["stage.top_texts.state"] == DONE
        layers = [
            {name: row[name] for name in ("layer", "units", "dead")[: 2 + swept]} for row in layers
        ]
    yield table(layers)


def layer_table(run: Run, layer: str) -> Iterator[RenderableType]:
    yield table(
        [
            {
                "unit": row["unit"],
                "concepts": plain("dead", "dim") if row["dead"] else _labels(row["concepts"] or []),
                "max": row["max_activation"],
                "replicate": row["replicate"],
                "inclusion": row["inclusion"],
            }
            for row in run.layer(layer).to_pylist()
        ]
    )


def card(run: Run, layer: str, unit: int, texts: int | None = None) -> Iterator[RenderableType]:
    """The unit's figures and concepts, and its top texts with each concept in its colour."""
    found = run.card(layer, unit)
    figures, concepts = found.unit, found.concepts
    low, mean, high = (cell(figures[f"{name}_activation"]) for name in ("min", "mean", "max"))
    yield plain(f"{layer}, unit {unit}", "bold")
    yield plain(f"activation: {low} to {high}, mean {mean}")
    if figures["dead"]:
        yield plain("This unit is dead: it is the same on every text, so it has no concepts.")
        return
    styles = [f"black on {colour}" for colour, _ in zip(cycle(COLOURS), concepts)]
    if concepts:
        selectivity = (f"{name.replace('_', ' ')} {cell(figures[name])}" for name in SELECTIVITIES)
        yield plain(f"selectivity: {', '.join(selectivity)}")
        yield plain(f"interpretable: {cell(figures['interpretable'])}\n")
        counted = run.settings["stage.match.state"] == DONE
        yield table(
            [
                {
                    "concept": Text.assemble(plain(_label(row), style)),
                    "kind": row["kind"],
                    "DoA": row["doa"],
                    "in texts": row["texts"] if counted else None,
                }
                for row, style in zip(concepts, styles, strict=True)
            ]
        )

    matcher = Matcher([row["concept"] for row in concepts], [row["kind"] for row in concepts])
    fold = str.lower if run.settings["lowercase"] == "true" else str
    rows = []
    for row in found.top_texts[:texts]:
        text = plain(row["text"] + ("…" if row["truncated"] else ""))
        # Longest first, so that a concept inside another stays visible.
        for concept, start, end in sorted(
            matcher.locate(row["text"], fold), key=lambda m: m[1] - m[2]
        ):
            text.stylize(styles[concept], start, end)
        label = {"label": row["label"]} if any(each["label"] for each in found.top_texts) else {}
        rows.append({"activation": row["activation"], "id": row["text_id"], **label, "text": text})
    yield plain("")
    yield table(rows)


def _label(concept: Row) -> str:
    return ("[#]" if concept["kind"] == MORPHEME else "") + str(concept["concept"])


def _labels(concepts: list[Row]) -> Text:
    return plain(" | ", "dim").join(plain(_label(concept)) for concept in concepts)


def _unfinished(run: Run) -> Iterator[RenderableType]:
    left = [stage for stage in EXPLAIN if run.settings[f"stage.{stage.name}.state"] != DONE]
    if not left:
        return
    if left[0] not in SWEEP and "parser" not in run.settings:
        yield plain("\nNo concepts yet: `unitgloss explain` with this --db adds them.", "yellow")
    else:
        message = f"This run is unfinished, at {left[0].name}. Repeat its command to resume it."
        yield plain(f"\n{message}", "yellow")
