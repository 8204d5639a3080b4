"""A unit's card, for a notebook."""

from dataclasses import dataclass, field
from typing import Unpack
from weakref import WeakKeyDictionary

from ..analysis import Run, open_run
from ..common.files import PathLike
from ..common.options import checked
from ..jobs.alignment.status import estimates, unfinished
from ..jobs.flags import RunModelFlags
from .deck import Deck
from .renderer import ASSETS, SCRIPTS, STYLES, render
from .sample import Sample
from .script_data import to_script
from .shading import Seconds
from .units import CARD_SCRIPTS

_samples: WeakKeyDictionary[Run, Sample | None] = WeakKeyDictionary()


@dataclass(frozen=True)
class InlineCard:
    """A card that a notebook can display. `html` is a whole page, which needs no other file."""

    layer: str
    unit: int
    html: str = field(repr=False)

    def _repr_html_(self) -> str:
        return render("frame", {"card": self})


@checked
def card(
    run: Run | PathLike,
    layer: str,
    unit: int,
    *,
    shading: Seconds = 20,
    **options: Unpack[RunModelFlags],
) -> InlineCard:
    """Return the report's card for one unit, which a notebook displays.

    Args:
        run: An open run, or its file.
        layer: The unit's layer.
        unit: The unit's number, from 0.
        shading: The most seconds to spend on marking where in its texts the unit fires.
    """
    if not isinstance(run, Run):
        with open_run(run) as opened:
            return card(opened, layer, unit, shading=shading, **options)
    deck = Deck.of_unit(run, layer, unit)
    if deck.cards is not None:
        deck.cards.shade_from(run, shading, options)
        if run not in _samples:
            _samples[run] = Sample.of(run)
    scripts = [_asset(f"scripts/{name}.js") for name in ("history", *SCRIPTS, *CARD_SCRIPTS)]
    scripts += [to_script(name, data) for name, data in deck.files(_samples.get(run))]
    scripts += [_asset("scripts/pages/inline.js")]
    styles = [_asset(f"styles/{name}.css") for name in (*STYLES, "card")]
    context = {"scripts": scripts, "styles": styles, "layer": layer, "unit": unit}
    notices = {"unfinished": unfinished(run), "estimates": estimates(run)}
    return InlineCard(layer, unit, render("inline", context | notices))


def _asset(name: str) -> str:
    return (ASSETS / name).read_text("utf-8")
