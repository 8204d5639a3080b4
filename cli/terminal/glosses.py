"""Glosses on a terminal: a run's, a layer's, and one unit's with its peaks in context."""

from collections.abc import Iterator
from itertools import pairwise

from rich.console import RenderableType
from rich.text import Text

from ...analysis import Run
from ...analysis.glosses import dictionary_fit, glossed_layers, glosses_by_layer
from ...analysis.run import Row
from ...analysis.scripts import script
from .card import concept_list, verdict
from .effects import effects_card, effects_summary
from .tables import cell, plain, score, table

TESTED = ("strong", "partial", "poor")  # on a few firings, any other gloss's r would only mislead
SHADES = ("", "black on #fbe8bf", "black on #f2c766", "black on #e69f00")  # by activation
EXAMPLES = """
    SELECT level, rank, text_id, text, start, stop, activation, starts, stops, activations
    FROM gloss_examples JOIN texts USING (text_id)
    WHERE layer = ? AND unit = ? ORDER BY level DESC, rank
"""


def gloss_summary(run: Run) -> Iterator[RenderableType]:
    if fit := dictionary_fit(run):
        yield plain(f"\n{fit.summary}")
        yield from [plain(f"Warning: {fit.warning}", "yellow")] * bool(fit.warning)
    yield plain("\nUnits by how well their glosses predict them, on held-out texts", "bold")
    yield table(glosses_by_layer(run).to_pylist())
    yield from effects_summary(run)


def gloss_table(run: Run, layer: str) -> RenderableType:
    units = run.sql(script("summaries/glossed_units"), layer).to_pylist()
    explained = any(row["concepts"] for row in units)
    rows = []
    for row in units:
        scores = {"r": row["r"], "token table": row["table_r"]}
        concepts = {
            "concepts": concept_list(row),
            "their verdict": verdict(row["concepts_verdict"]),
        }
        rows.append(
            {"unit": row["unit"], "gloss": row["gloss"], "verdict": verdict(row["verdict"])}
            | (scores if row["verdict"] in TESTED else dict.fromkeys(scores))
            | (concepts if explained else {})
        )
    return table(rows)


def gloss_of(run: Run, layer: str, unit: int) -> Row | None:
    if layer not in glossed_layers(run):
        return None
    # As text, so that a number of any size finds no unit.
    rows = run.sql(
        "FROM glosses WHERE layer = ? AND unit = try_cast(? AS INTEGER)", layer, str(unit)
    )
    return next(iter(rows.to_pylist()), None)


def gloss_card(run: Run, gloss: Row, texts: int | None = None) -> Iterator[RenderableType]:
    """With `texts`, only the gloss, its scores and that many peaks."""

    def own(name: str, order: str = "rank") -> list[Row]:
        rows = f"FROM {name} WHERE layer = ? AND unit = ? ORDER BY {order}"
        return list(run.sql(rows, gloss["layer"], gloss["unit"]).to_pylist())

    if gloss["verdict"] == "dead":
        yield plain("This unit is dead: it is the same at every token, so it has no gloss.")
        return
    yield Text.assemble("gloss: ", plain(gloss["gloss"] or "no term predicts it", "bold"))
    yield _scores(gloss)
    examples = run.sql(EXAMPLES, gloss["layer"], gloss["unit"]).to_pylist()
    if texts is not None:
        examples = [row for row in examples if row["level"] == 1][:texts]
    if examples:
        yield from (plain(""), _examples(examples))
    if texts is not None:
        return
    if terms := own("gloss_terms"):
        yield from (plain(""), _terms(terms, gloss["verdict"] in TESTED))
    if tokens := own("top_tokens"):
        listed = (f'"{row["token"]}" {row["mean_activation"]:.2f}' for row in tokens)
        yield plain(f"\ntop tokens, by mean activation: {', '.join(listed)}")
    yield from effects_card(run, gloss["layer"], gloss["unit"])
    if labels := own("label_scores", "r DESC, label"):
        yield from (plain(""), _labels(labels))


def _scores(gloss: Row) -> Text:
    detail = f"; above 0 at {gloss['density'] or 0:.1%} of held-out sites"
    if gloss["verdict"] in TESTED:
        r, low, high, by_token, precision, base_rate = (
            cell(score(gloss[name]))
            for name in ("r", "r_low", "r_high", "table_r", "average_precision", "base_rate")
        )
        detail = (
            f", r {r} ({low} to {high}); a table of tokens has {by_token}\n"
            f"  average precision {precision} at a base rate of {base_rate}{detail}"
        )
    return Text.assemble("  ", verdict(gloss["verdict"]), detail)


def _examples(examples: list[Row]) -> RenderableType:
    highest = max(row["activation"] for row in examples)
    return table(
        [
            {
                "peak": str(row["rank"]) if row["level"] == 1 else f"{row['level']:.0%}",
                "activation": row["activation"],
                "id": row["text_id"],
                "in context": _in_context(row, highest),
            }
            for row in examples
        ]
    )


def _in_context(row: Row, highest: float) -> Text:
    """The sites around a peak, shaded by activation. Brackets mark the peak in plain output."""
    text, first, last = row["text"], row["starts"][0], row["stops"][-1]
    shaded = plain(text[:last])
    # The highest go on last, as the tokens of one character share its span.
    for value, start, stop in sorted(
        zip(row["activations"], row["starts"], row["stops"], strict=True)
    ):
        if value > 0:
            shaded.stylize(SHADES[round(3 * value / highest)], start, stop)
    before, peak, after = (
        shaded[a:b] for a, b in pairwise((first, row["start"], row["stop"], last))
    )
    return Text.assemble("…" * (first > 0), before, "[", peak, "]", after, "…" * (last < len(text)))


def _terms(terms: list[Row], tested: bool) -> RenderableType:
    return table(
        [
            {"rank": row["rank"], "term": row["string"], "weight": row["weight"]}
            | ({"r so far": row["r"]} if tested else {})
            for row in terms
        ]
    )


def _labels(labels: list[Row]) -> RenderableType:
    return table(
        [
            {
                "label": row["label"],
                "from": row["source"],
                "sites": row["sites"],
                "r": row["r"] if row["verdict"] in TESTED else None,
                "verdict": verdict(row["verdict"]),
            }
            for row in labels
        ]
    )
