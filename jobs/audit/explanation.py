"""An explanation as it is shown: with its words, and what the run says of its units."""

from collections.abc import Callable
from dataclasses import dataclass

from ...analysis import Run
from ...analysis.run import Row
from ..alignment.marks import Marker


@dataclass(frozen=True)
class Explanation:
    """The margin is the log-odds of `predicted` against `rival`, which is the `actual` class if
    the model missed it, and otherwise the runner-up. An effect is the margin that is lost."""

    text: str  # as much as the model read
    truncated: bool
    predicted: str
    probability: float
    actual: str | None
    rival: str
    margin: float
    spans: list[Row]
    """Best first: start, end, text, effect, unknown, and the `margin` over the same rival and what
    is `predicted` without it."""
    units: list[Row]  # likewise: layer, unit, effect, start, end, text, concepts, verdict, in_text
    unknown: float | None = None  # the share of tokens that the model does not know, if it is open


def stored_explanations(run: Run) -> dict[int, Explanation]:
    """Those of the errors that `shortcuts` explained, by text id, highest loss first."""
    rows = run.sql("""
        SELECT explanations.*, left(text, seen) AS text, truncated, rival AS actual
        FROM explanations JOIN _texts USING (text_id) JOIN _predictions USING (text_id)
        ORDER BY loss DESC, text_id
    """).to_pylist()
    return dict(zip((row["text_id"] for row in rows), describe(run, rows), strict=True))


def describe(
    run: Run, rows: list[Row], unknown: Callable[[str], float | None] = lambda _: None
) -> list[Explanation]:
    """Add the words that the offsets stand for, and what the run says of each unit."""
    labels = run.sql("""
        SELECT layer, unit, verdict, list({concept: concept, kind: kind} ORDER BY rank) AS concepts
        FROM alignments JOIN evidence USING (layer, unit) GROUP BY ALL
    """)
    marker = Marker(run)
    by_unit = {(label["layer"], label["unit"]): label for label in labels.to_pylist()}

    def quoted(span: Row, text: str) -> Row:
        return span | {"text": span["end"] and text[span["start"] : span["end"]]}

    def removed(span: Row, row: Row) -> Row:
        span = quoted(span, row["text"])
        return span | {"margin": row["margin"] - span["effect"], "unknown": unknown(span["text"])}

    def labelled(unit: Row, text: str) -> Row:
        label = by_unit.get((unit["layer"], unit["unit"]), {"verdict": None, "concepts": []})
        concepts, kinds = ([each[key] for each in label["concepts"]] for key in ("concept", "kind"))
        in_text = bool(marker.locate(concepts, kinds, text))
        return quoted(unit, text) | label | {"in_text": in_text}

    return [
        Explanation(
            **{key: row[key] for key in row.keys() - {"text_id", "spans", "units"}},
            spans=[removed(span, row) for span in row["spans"]],
            units=[labelled(unit, row["text"]) for unit in row["units"]],
            unknown=unknown(row["text"]),
        )
        for row in rows
    ]
