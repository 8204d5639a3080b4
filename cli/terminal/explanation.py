"""What `unitgloss why` found."""

from collections.abc import Iterator
from itertools import cycle

from rich.console import RenderableType

from ...jobs.audit.explanation import Explanation
from ...text.tokenizers.unknown import unknown_warning
from .card import COLOURS, label, verdict
from .tables import plain, table

SPANS = 5


def explanation(found: Explanation) -> Iterator[RenderableType]:
    if warning := unknown_warning(found.unknown):
        yield plain(f"Warning: {warning}\n", "yellow")
    yield from _prediction(found)
    yield from _units(found)


def _prediction(found: Explanation) -> Iterator[RenderableType]:
    truth = {None: "", found.predicted: ", rightly"}.get(
        found.actual, f", but it is {found.actual}"
    )
    yield plain(f"Predicted {found.predicted} ({found.probability:.0%}){truth}", "bold")
    yield plain(f"The margin of {found.predicted} over {found.rival} is {found.margin:.2f}.\n")
    text, rows = plain(found.text + "…" * found.truncated), []
    for span, colour in zip(found.spans[:SPANS], cycle(COLOURS)):
        if span["effect"] > 0:
            text.stylize(style := f"black on {colour}", span["start"], span["end"])
            name = plain("").append(plain(span["text"], style))
            if span["unknown"]:
                name.append(f" ({span['unknown']:.0%} unknown)", "yellow")
            rows.append(
                {
                    "span": name,
                    "effect": span["effect"],
                    f"margin over {found.rival} without it": span["margin"],
                    "predicted without it": span["predicted"],
                }
            )
    yield text
    yield plain("\nSpans, by the margin that is lost without each", "bold")
    yield table(rows) if rows else plain("No span adds to the margin.")


def _units(found: Explanation) -> Iterator[RenderableType]:
    yield plain("\nUnits, by the margin that is lost when each is set to its mean", "bold")
    rows = [
        {
            "layer": unit["layer"],
            "unit": unit["unit"],
            "effect": unit["effect"],
            "fired at": unit["text"] or plain("nowhere", "dim"),
            "concepts": plain(" | ", "dim").join(plain(label(each)) for each in unit["concepts"]),
            "verdict": verdict(unit["verdict"]),
            "in text": "yes" if unit["in_text"] else plain("no", "yellow"),
        }
        for unit in found.units
    ]
    yield table(rows) if rows else plain("No unit of the run's layers adds to the margin.")
    if absent := sum(not unit["in_text"] for unit in found.units):
        yield plain(
            f"Warning: for {absent} of these {len(rows)} units, no concept occurs in the text. "
            "Go by where they fired.",
            "yellow",
        )
