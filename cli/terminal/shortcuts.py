"""What `unitgloss shortcuts` found."""

from collections.abc import Iterator

from rich.console import RenderableType

from ...analysis import Run
from ...analysis.audit import best_units
from ...analysis.run import Row
from .card import verdict
from .predictions import predictions
from .tables import plain, table

BEST_UNITS = 3
LEGEND = """\
inserted: predictions of other classes that flip to this one. removed: its own that flip away.
In brackets: by how many points that beats a control of the same length (95% interval).
undone: flips that ablating the units undoes (random units). lost: the class's other predictions."""
CAUTION = (
    "These are strong cues, and many will be fair ones. Only you can decide which are spurious."
)


def mined_strings(run: Run, rows: list[Row]) -> Iterator[RenderableType]:
    yield from predictions(run)
    if not rows:
        yield plain("\nNo string that is tied to a class flips more predictions than filler does.")
        return
    tied_to = "a class" if run.settings["classes_from"] == "labels" else "a predicted class"
    yield plain(f"\nStrings that are tied to {tied_to}, by the predictions that they flip", "bold")
    yield table([{"rank": row["rank"], "string": row["string"]} | _effects(row) for row in rows])
    yield plain(LEGEND, "dim")
    yield plain(CAUTION)


def own_concepts(run: Run, rows: list[Row]) -> Iterator[RenderableType]:
    yield plain("Your concepts, by the predictions that they flip", "bold")
    yield table([{"concept": row["name"]} | _effects(row) for row in rows])
    yield plain(LEGEND, "dim")
    for row in rows:
        if not row["texts"]:
            yield plain(f'No text has "{row["name"]}".', "yellow")
    headings = ["concept", "layer", "unit", "verdict", "AUC", "within its class"]
    if best := best_units(run, BEST_UNITS).rename_columns(headings).to_pylist():
        yield plain("\nThe units that each predicts best. The table own_evidence has all", "bold")
        yield table([row | {"verdict": verdict(row["verdict"])} for row in best])


def _effects(row: Row) -> Row:
    def flips(edit: str) -> str | None:
        share, low, high = row[f"flips_on_{edit}"], row[f"{edit}_low"], row[f"{edit}_high"]
        return None if share is None else f"{share:4.0%} ({100 * low:z.0f} to {100 * high:z.0f})"

    ablated = row["undone"] is not None
    return {
        "class": row["label"],
        "texts": row["texts"],
        "inserted": flips("insertion"),
        "removed": flips("removal"),
        "units": row["units"] and f"{len(row['units'])} of {row['layer']}",
        "undone": f"{row['undone']:4.0%} ({row['undone_control']:.0%})" if ablated else None,
        "lost": None if row["side_effect"] is None else f"{row['side_effect']:4.0%}",
    }
