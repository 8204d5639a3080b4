"""What the explorer's pages may ask of the model."""

import math
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ...analysis import Run
from ...common import UserError
from ...common.user_code import Preprocess
from ...concepts.candidates import MORPHEME, PHRASE, WORD
from ...jobs.audit.why import why_live
from ...jobs.runs.live_model import LiveModel
from ..cards import read_examples
from ..queries import query
from ..shading import encode, shade
from .evidence import Judge

FIRING = 30  # units shown for a text
LONGEST_CONCEPT = 1000  # characters
MARKED_MORPHEME = re.compile(r"(?:#|\[#\])([^\W\d]\S*)")  # as the pages and the terminal show one


@dataclass(frozen=True)
class Live:
    run: Run
    model: LiveModel
    preprocess: Preprocess | None = None
    judge: Judge | None = None  # None if the run's activations are missing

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
    warnings = live.model.warnings(typed, seen)
    return {"text": seen, "truncated": seen != typed, "units": firing, "warnings": warnings}


def doa(live: Live, request: Request) -> object:
    """Every unit's degree of alignment with a concept, and how well the concept predicts it."""
    concept, _ = live.model.read(request.text("concept"))  # candidates are not preprocessed again
    if len(concept) > LONGEST_CONCEPT:
        raise UserError(f"A concept has at most {LONGEST_CONCEPT:,} characters.")
    kind = PHRASE if " " in concept else WORD
    if marked := MARKED_MORPHEME.fullmatch(concept):
        concept, kind = marked[1], MORPHEME
    units = pa.table({"doa": live.model.doa(concept)})
    warnings = live.model.warnings(concept, live.model.replicated_part(concept), "concept")
    answer: dict[str, object] = {"concept": concept, "kind": kind, "warnings": warnings}
    if live.judge is not None:
        support, auc, chance = live.judge.evidence(live.model.matcher(concept, kind))
        answer |= {"texts": live.judge.size, "support": support, "chance": chance}
        units = units if auc is None else units.append_column("auc", pa.array(auc))
    return answer | {"units": units}


def shading(live: Live, request: Request) -> object:
    """Where a unit fires in each text of its card."""
    first = request.integer("id", len(live.units))
    examples, texts = read_examples(live.run, range(first, first + 1))
    return shade(live.model, examples, texts["text"].to_pylist(), math.inf)


def why(live: Live, request: Request) -> object:
    """The spans and units behind the prediction for a typed text, or for one of the run's."""
    subject: str | int
    if "text_id" in request.fields:
        subject = request.integer("text_id", live.run.corpus_size)
    else:
        subject, _ = live.model.read(request.text("text"), live.preprocess)
    label = request.text("label") if request.fields.get("label") else None
    found = why_live(live.run, live.model, subject, label)
    return asdict(found) | {"warnings": live.model.warnings(found.text, found.text)}


ROUTES: dict[str, Callable[[Live, Request], object]] = {
    "text": text,
    "doa": doa,
    "shading": shading,
    "why": why,
}
