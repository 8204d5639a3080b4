"""What `explain` found of a unit, on a terminal."""

from collections.abc import Iterator
from itertools import cycle

from rich.console import RenderableType
from rich.text import Text

from ...analysis import Run
from ...analysis.run import Row
from ...concepts.candidates import MORPHEME
from ...jobs.alignment.marks import Marker
from ...report.cards import Cards
from .tables import cell, plain, score, table

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#e69f00", "#56b4e9", "#009e73", "#f0e442", "#cc79a7", "#d55e00")
PLACES = {"top": "{}", "quantile": "{}%", "bottom": "last"}
SELECTIVITIES = ("replicate", "one_instance", "inclusion", "random")


def concept_card(
    run: Run, layer: str, unit: int, texts: int | None = None
) -> Iterator[RenderableType]:
    """The unit's figures and concepts, and its texts with each concept in its colour.

    With `texts`, only that many top texts are shown.
    """
    found = Cards.of_unit(run, layer, unit, texts or int(run.settings["top_k"]))
    rows = {name: each.to_pylist() for name, each in found.tables.items()}
    [figures], concepts = rows["figures"], rows["concepts"]
    low, mean, high = (cell(figures[f"{name}_activation"]) for name in ("min", "mean", "max"))
    with_length = figures["length_correlation"]
    yield plain(
        f"activation on whole texts: {low} to {high}, mean {mean}"
        + ("" if with_length is None else f", correlation with length {with_length:.2f}")
    )
    if figures["dead"]:
        yield plain("This unit is dead: it is the same on every text, so it has no concepts.")
        return
    styles = [f"black on {colour}" for colour, _ in zip(cycle(COLOURS), concepts)]
    if concepts:
        yield from _findings(rows)
        yield plain("")
        yield _concepts(concepts, styles)
    if texts == 0:
        return
    yield plain("")
    shown: dict[int, Row] = {}
    for row in rows["examples"]:
        lowest = (row["part"], row["place"]) == ("bottom", 1)
        if row["part"] == "top" or (texts is None and (row["part"] == "quantile" or lowest)):
            shown.setdefault(row["text_id"], row | found.texts.slice(row["text"], 1).to_pylist()[0])
    yield _texts(list(shown.values()), concepts, styles, found.marker)


def label(concept: Row) -> str:
    return ("[#]" if concept["kind"] == MORPHEME else "") + str(concept["concept"])


def concept_list(row: Row) -> Text:
    return plain(" | ", "dim").join(plain(label(each)) for each in row["concepts"] or [])


def verdict(name: str | None) -> Text:
    styles = {"supported": "bold", "strong": "bold", "weak": "", "partial": ""}
    return cell(None) if name is None else plain(name, styles.get(name, "dim"))


def _findings(rows: dict[str, list[Row]]) -> Iterator[Text]:
    [figures] = rows["figures"]
    if figures["verdict"] is not None:
        yield _evidence("concepts together", figures)
    alone = [label(row) for row in rows["concepts"] if row["verdict"] == "supported"]
    if alone and figures["verdict"] != "supported":
        yield Text.assemble("alone: ", verdict("supported"), plain(f" for {', '.join(alone)}"))
    for row in rows["second"]:
        yield _evidence("on the second corpus", row)
    for row in rows["ablation"]:
        which = "with" if row["contains"] else "without"
        yield plain(
            f"ablated on {row['texts']} texts {which} a concept: "
            f"loss changes by {cell(row['loss_change'])}, "
            f"and by {cell(row['random_loss_change'])} for random units"
        )
    if effects := rows["classes"]:
        up, down = (f"{row['name']} ({row['value']:+.2f})" for row in (effects[0], effects[-1]))
        yield plain(f"pushes up the logit of {up}, and down that of {down}")
    selectivity = (f"{name.replace('_', ' ')} {cell(figures[name])}" for name in SELECTIVITIES)
    yield plain(f"selectivity: {', '.join(selectivity)}")
    yield plain(f"interpretable by the paper's test: {cell(figures['interpretable'])}")


def _evidence(heading: str, row: Row) -> Text:
    detail = f", in {row['support']:,} held-out texts"
    if row["q_value"] is not None:
        detail += (
            f"\n  AUC {score(row['auc'], 2):.2f} ({row['auc_low']:.2f} to {row['auc_high']:.2f}), "
            f"q {row['q_value']:.1g}, average precision {row['average_precision']:.2f} "
            f"at a base rate of {row['base_rate']:.2g}"
        )
    return Text.assemble(f"{heading}: ", verdict(row["verdict"]), detail)


def _concepts(concepts: list[Row], styles: list[str]) -> RenderableType:
    inserted = any(row["effect_size"] is not None for row in concepts)
    return table(
        [
            {
                "concept": Text.assemble(plain(label(row), style)),
                "kind": row["kind"],
                "DoA": row["doa"],
                "in texts": row["texts"],
                "AUC": score(row["auc"]),
                "verdict": verdict(row["verdict"]),
                **({"inserted (SD)": row["effect_size"]} if inserted else {}),
            }
            for row, style in zip(concepts, styles, strict=True)
        ]
    )


def _texts(
    texts: list[Row], concepts: list[Row], styles: list[str], marker: Marker
) -> RenderableType:
    strings, kinds = ([row[key] for row in concepts] for key in ("concept", "kind"))
    labelled = any(row["label"] for row in texts)
    rows = []
    for row in texts:
        text = plain(row["text"] + ("…" if row["truncated"] else ""))
        matches = marker.locate(strings, kinds, row["text"])
        # Longest first, so that a concept inside another stays visible.
        for concept, start, end in sorted(matches, key=lambda match: match[1] - match[2]):
            text.stylize(styles[concept], start, end)
        rows.append(
            {
                "rank": PLACES[row["part"]].format(row["place"]),
                "activation": row["activation"],
                "id": row["text_id"],
                **({"class": row["label"]} if labelled else {}),
                "text": text,
            }
        )
    return table(rows)
