"""The pages of units and concepts. Their scripts fill them from the data."""

from collections.abc import Iterator

import pyarrow as pa

from ..analysis import Run
from ..analysis.glosses import GLOSS_VERDICTS
from ..analysis.run import VERDICTS
from .deck import Deck
from .page import Page
from .queries import query

CARD_SCRIPTS = ("card_parts", "card_texts", "gloss_parts", "gloss_texts", "card")


def pages(deck: Deck) -> Iterator[Page]:
    if not (deck.swept or deck.glossed):
        return
    run = deck.run
    context = {
        "layers": list(deck.swept.units),
        "verdicts": VERDICTS,
        "gloss_verdicts": GLOSS_VERDICTS,
        "glossed": bool(deck.glossed),
        "aligned": run.done("alignments"),
        "judged": run.done("evidence"),
        "peaks": run.settings.get("pool") == "max",
    }
    every = context | {"layers": list((deck.swept | deck.glossed).units)}
    scripts = ("index", "search", "filters")
    yield Page("units", "Units", every, (*scripts, "pages/units"), data=_index(run, deck))
    yield Page(
        "unit", "Unit", scripts=(*CARD_SCRIPTS, "pages/unit"), styles=("card",), listed=False
    )
    if context["aligned"]:
        yield Page("concepts", "Concepts", context, (*scripts, "pages/concepts"))
        yield Page("concept", "Concept", scripts=("index", "pages/concept"), listed=False)
    yield Page("text", "Try a text", context, ("index", "question_form", "pages/text"), live=True)
    yield Page("doa", "Try a concept", context, ("index", "question_form", "pages/doa"), live=True)


def _index(run: Run, deck: Deck) -> dict[str, object]:
    """The terms have a file of their own, which is loaded only for a search."""
    index: dict[str, pa.Table] = {}
    data: dict[str, object] = {"index": index}
    if deck.swept:
        index |= {name: query(run, name) for name in ("units", "alignments")}
        index["concepts"] = query(run, "concepts", run.done("match"))
    if deck.glossed:
        index["glosses"] = query(run, "glosses")
        terms = query(run, "terms")["terms"].combine_chunks()
        distinct = terms.flatten().dictionary_encode()
        own = pa.ListArray.from_arrays(terms.offsets, distinct.indices)
        data["terms"] = {"strings": distinct.dictionary.to_pylist(), "own": own.to_pylist()}
    return data
