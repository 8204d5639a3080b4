"""What the explorer's pages may ask of the model."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ...analysis import Run
from ...common import UserError
from ...common.user_code import Preprocess
from ...jobs.audit.why import why_live
from ...jobs.runs.live_model import LiveModel
from ..cards import read_examples
from ..queries import query
from ..shading import encode, shade

FIRING = 30  # units shown for a text
LONGEST_CONCEPT = 1000  # characters


@dataclass(frozen=True)
class Live:
    run: Run
    model: LiveModel
    preprocess: Preprocess | None

    @cached_property
    def units(self) -> pa.Table:
        return query(self.run, "ranges")


@dataclass(frozen=True)
class Request:
    fields: dict[str, Any]

    def text(self, name: str) -> str:
        value = self.fields.get(name)
        if not isinstance(value, str) or not value.strip():
            raise UserError(f"Type a {name}.")
        return value

    def integer(self, name: str, end: int) -> int:
        value = self.fields.get(name)
        if type(value) is not int or not 0 <= value < end:
            raise UserError(f'"{name}" must be a whole number from 0 to {end - 1}.')
        return value


def text(live: Live, request: Request) -> object:
    """The units that fire most strongly on a text, relative to their range, and where they fire."""
    typed, seen = live.model.read(request.text("text"), live.preprocess)
    activation, units = live.model.activations(seen), live.units
    mean, highest = (units[name].to_numpy() for name in ("mean_activation", "max_activation"))
    chosen = ~units["dead"].to_numpy() & np.isfinite(activation)
    if request.fields.get("layer") is not None:
        chosen &= units["depth"].to_numpy() == request.integer("layer", len(live.model.layers))
    if request.fields.get("supported"):
        chosen &= units["supported"].to_numpy()
    ids = np.flatnonzero(chosen & (activation > mean) & (highest > mean))
    strength = (activation[ids] - mean[ids]) / (highest[ids] - mean[ids])
    order = np.argsort(-strength, kind="stable")
    if request.fields.get("varied"):
        _, strongest = np.unique(units["family"].to_numpy()[ids[order]], return_index=True)
        order = order[np.sort(strongest)]
    ids, strength = ids[order[:FIRING]], strength[order[:FIRING]]
    wanted = np.zeros_like(ids), units["depth"].to_numpy()[ids], units["unit"].to_numpy()[ids]
    found = {"id": ids, "activation": activation[ids], "strength": strength}
    shading = encode(live.model.along([seen], wanted))
    firing = pa.table(found | dict(zip(shading.column_names, shading, strict=True)))
    return {"text": seen, "truncated": seen != typed, "units": firing}


def doa(live: Live, request: Request) -> object:
    """Every unit's degree of alignment with a concept."""
    concept, _ = live.model.read(request.text("concept"))  # candidates are not preprocessed again
    if len(concept) > LONGEST_CONCEPT:
        raise UserError(f"A concept has at most {LONGEST_CONCEPT:,} characters.")
    return {"concept": concept, "units": pa.table({"doa": live.model.doa(concept)})}


def shading(live: Live, request: Request) -> object:
    """Where a unit fires in each text of its card."""
    first = request.integer("id", len(live.units))
    examples, texts = read_examples(live.run, range(first, first + 1))
    return shade(live.model, examples, texts["text"].to_pylist(), math.inf)


def why(live: Live, request: Request) -> object:
    """The spans and units behind the prediction for a text."""
    typed, _ = live.model.read(request.text("text"), live.preprocess)
    label = request.text("label") if request.fields.get("label") else None
    return asdict(why_live(live.run, live.model, typed, label))


ROUTES: dict[str, Callable[[Live, Request], object]] = {
    "text": text,
    "doa": doa,
    "shading": shading,
    "why": why,
}
