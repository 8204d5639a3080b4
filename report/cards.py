"""What the cards show of whole texts: concepts, their evidence, and top texts."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pyarrow as pa

from ..analysis import Run
from ..common.options import values_of
from ..common.progress import Progress, note
from ..jobs.alignment.marks import Marker
from ..jobs.flags import RunModelFlags
from ..jobs.runs.finished import ModelNotFound
from ..jobs.runs.live_model import LiveModel, open_live
from .chunks import File, text_files, unit_chunks
from .numbering import Numbering
from .queries import card_query, query_texts
from .sample import Sample
from .shading import shade

TOP_TEXTS = 20  # on a card, at most


@dataclass
class Cards:
    ids: range
    tables: dict[str, pa.Table]  # each is sorted by `id`
    texts: pa.Table  # an example's `text` is a row of this
    marker: Marker
    shading: str = ""  # the reason, if some or all of the shading was left out

    @classmethod
    def of_unit(cls, run: Run, layer: str, unit: int, top: int = TOP_TEXTS) -> Self:
        run.require(layer, unit)
        return cls.read(run, Numbering.swept(run).find(layer, unit), top)

    @classmethod
    def read(cls, run: Run, ids: range, top: int = TOP_TEXTS) -> Self:
        names, swept = ("figures", "second", "ablation", "classes"), Numbering.swept(run)
        tables = {name: card_query(run, f"card/{name}", swept, ids) for name in names}
        tables["concepts"] = card_query(run, "card/concepts", swept, ids, run.done("match"))
        tables["examples"], texts = read_examples(run, ids, top)
        return cls(ids, tables, texts, Marker(run))

    def shade_from(self, run: Run, seconds: float, options: RunModelFlags) -> None:
        """Shade the texts with the run's model. Skip that if it is gone and none was named."""
        if not seconds:
            self.shading = "Activations are not shaded under the texts, because of --shading 0."
            return
        try:
            with open_live(run.file, run.settings, **options) as live:
                self._shade(live, seconds)
        except ModelNotFound:
            if options != values_of(RunModelFlags, {}):
                raise
            self.shading = (
                "Activations are not shaded under the texts, because the model was not found. "
                "Give its folder with --model."
            )
        if self.shading:
            note(self.shading)

    def _shade(self, model: LiveModel, seconds: float) -> None:
        examples = self.tables["examples"]
        texts = self.texts["text"].to_pylist()
        with (
            Progress("shading", "texts", len(texts)) if self.ids[1:] else nullcontext() as progress
        ):
            found = shade(model, examples, texts, seconds, progress)
        for name in found.column_names:
            examples = examples.append_column(name, found[name])
        self.tables["examples"] = examples
        shaded = len(examples["text"].filter(found["peak"].is_valid()).unique())
        if shaded < len(self.texts):
            self.shading = (
                f"Activations are shaded under only {shaded:,} of the cards' {len(self.texts):,} "
                f"texts, as the model had {seconds:g} seconds. Give it more with --shading."
            )

    def files(self, sample: Sample | None) -> Iterator[File]:
        yield from text_files("texts", self.texts)
        texts = self.texts["text"].to_pylist()
        for number, ids, tables in unit_chunks(self.ids, self.tables):
            marks = _marks(tables["examples"], tables["concepts"], texts, self.marker)
            examples = tables["examples"].append_column("marks", marks)
            unshown = ["depth", "unit", "text_id", "verdict", "auc_low"]
            tables["examples"] = examples.drop_columns(unshown)
            yield f"cards/{number}", tables | (sample.tables(ids) if sample else {})


def read_examples(run: Run, ids: range, top: int = TOP_TEXTS) -> tuple[pa.Table, pa.Table]:
    """The units' examples, and their texts. An example's `text` is a row of the second."""
    examples = card_query(run, "card/examples", Numbering.swept(run), ids, top)
    return query_texts(run, "card/texts", examples)


def _marks(examples: pa.Table, concepts: pa.Table, texts: list[str], marker: Marker) -> pa.Array:
    """For each example, where its unit's concepts are: a flat list of (concept, start, end)."""
    owners, text = examples["id"].to_numpy(), examples["text"].to_pylist()
    ids, firsts = np.unique(concepts["id"].to_numpy(), return_index=True)
    strings, kinds = concepts["concept"].to_pylist(), concepts["kind"].to_pylist()
    marks: list[list[int]] = [[] for _ in text]
    for unit, (first, end) in zip(ids, pairwise([*firsts, len(concepts)]), strict=True):
        low, high = np.searchsorted(owners, [unit, unit + 1])
        own = [texts[index] for index in text[low:high]]
        # One pass for all of a unit's texts. No text or concept has a line break.
        found = marker.locate(strings[first:end], kinds[first:end], "\n".join(own))
        starts = np.cumsum([0, *(len(each) + 1 for each in own)])
        matches = np.array(found, np.int64).reshape(-1, 3)
        example = np.searchsorted(starts, matches[:, 1], side="right") - 1
        matches[:, 1:] -= starts[example, None]
        for row, match in zip((low + example).tolist(), matches.tolist(), strict=True):
            marks[row] += match
    return pa.array(marks, pa.list_(pa.int32()))
