"""The pages of units and concepts. Their scripts fill them from the data."""

from collections.abc import Iterator

from ..analysis import Run
from ..analysis.run import VERDICTS
from .page import Page
from .queries import query

CARD_SCRIPTS = ("card_parts", "card_texts", "card")


def pages(run: Run) -> Iterator[Page]:
    if not run.done("top_texts"):
        return
    context = {
        "layers": list(run.layer_sizes),
        "verdicts": VERDICTS,
        "aligned": run.done("alignments"),
        "judged": run.done("evidence"),
        "peaks": run.settings.get("pool") == "max",
    }
    index = {name: query(run, name) for name in ("units", "alignments")}
    index["concepts"] = query(run, "concepts", run.done("match"))
    yield Page(
        "units", "Units", context, ("index", "filters", "pages/units"), data={"index": index}
    )
    yield Page(
        "unit", "Unit", scripts=(*CARD_SCRIPTS, "pages/unit"), styles=("card",), listed=False
    )
    if context["aligned"]:
        yield Page("concepts", "Concepts", context, ("index", "filters", "pages/concepts"))
        yield Page("concept", "Concept", scripts=("index", "pages/concept"), listed=False)
    yield Page("text", "Try a text", context, ("index", "question_form", "pages/text"), live=True)
    yield Page("doa", "Try a concept", context, ("index", "question_form", "pages/doa"), live=True)
