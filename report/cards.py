"""The cards' data: flat tables split into files of many units each, with each text stored once."""

from collections.abc import Iterator, Sequence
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
from .queries import card_query, ids_by_layer
from .sample import SIMILARITY_TEXTS, Sample
from .shading import shade

TOP_TEXTS = 20  # on a card, at most
UNITS_A_FILE = 128
TEXTS_A_FILE, MOST_TEXT_FILES = 256, 256

TEXTS = """
    SELECT text_id, left(text, seen) AS text, label, truncated
    FROM _texts WHERE text_id IN (SELECT unnest(?)) ORDER BY text_id
"""


@dataclass
class Cards:
    ids: range
    layers: dict[str, range]  # the ids of each
    tables: dict[str, pa.Table]  # each is sorted by `id`
    texts: pa.Table  # an example's `text` is a row of this
    corpus_size: int
    marker: Marker
    chosen: list[Sequence[int]] | None  # each layer's units, in a run made with --units
    shading: str = ""  # the reason, if some or all of the shading was left out

    @classmethod
    def of_all(cls, run: Run) -> Self:
        return cls._read(run, range(sum(run.layer_sizes.values())), TOP_TEXTS)

    @classmethod
    def of_unit(cls, run: Run, layer: str, unit: int, top: int = TOP_TEXTS) -> Self:
        run.require(layer, unit)
        first = ids_by_layer(run)[layer][run.layer_units[layer].index(unit)]
        return cls._read(run, range(first, first + 1), top)

    @classmethod
    def _read(cls, run: Run, ids: range, top: int) -> Self:
        names = ("figures", "second", "ablation", "classes")
        tables = {name: card_query(run, name, ids) for name in names}
        tables["concepts"] = card_query(run, "concepts", ids, run.done("match"))
        tables["examples"], texts = read_examples(run, ids, top)
        chosen = list(run.layer_units.values()) if run.settings.get("units") else None
        return cls(ids, ids_by_layer(run), tables, texts, run.corpus_size, Marker(run), chosen)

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

    def files(self, sample: Sample | None, live: bool = False) -> Iterator[tuple[str, object]]:
        """The name and content of each data file."""
        texts = self.texts["text"].to_pylist()
        size = max(TEXTS_A_FILE, -(-len(texts) // MOST_TEXT_FILES))
        yield (
            "run",
            {
                "layers": {
                    "layer": list(self.layers),
                    "units": [len(ids) for ids in self.layers.values()],
                    "first": [ids.start for ids in self.layers.values()],
                },
                "chosen": self.chosen,
                "unitsAFile": UNITS_A_FILE,
                "textsAFile": size,
                "texts": self.corpus_size,
                "sampled": sample and sample.size,
                "compared": sample and min(sample.size, SIMILARITY_TEXTS),
                "shading": self.shading,
                "live": live,
            },
        )
        for first in range(0, len(texts), size):
            yield f"texts/{first // size}", self.texts.slice(first, size)
        for first in self.ids[::UNITS_A_FILE]:
            ids = range(first, min(first + UNITS_A_FILE, self.ids.stop))
            tables = {name: _slice(table, ids) for name, table in self.tables.items()}
            marks = _marks(tables["examples"], tables["concepts"], texts, self.marker)
            examples = tables["examples"].append_column("marks", marks)
            unshown = ["depth", "unit", "text_id", "verdict", "auc_low"]
            tables["examples"] = examples.drop_columns(unshown)
            yield f"cards/{first // UNITS_A_FILE}", tables | (sample.tables(ids) if sample else {})


def read_examples(run: Run, ids: range, top: int = TOP_TEXTS) -> tuple[pa.Table, pa.Table]:
    """The units' examples, and their texts. An example's `text` is a row of the second."""
    examples = card_query(run, "examples", ids, top)
    text_ids, text = np.unique(examples["text_id"].to_numpy(), return_inverse=True)
    return examples.append_column("text", pa.array(text)), run.sql(TEXTS, text_ids.tolist())


def _slice(table: pa.Table, ids: range) -> pa.Table:
    first, end = np.searchsorted(table["id"].to_numpy(), [ids.start, ids.stop])
    return table.slice(first, end - first)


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
