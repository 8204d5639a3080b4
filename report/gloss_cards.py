"""What the cards show of glosses. The run has all of it, so the model is not needed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..analysis import Run
from .chunks import File, text_files, unit_chunks
from .numbering import Numbering
from .queries import card_query, query_texts
from .shading import encode_joined

TABLES = ("figures", "terms", "examples", "tokens", "promoted", "ablation", "labels")


@dataclass(frozen=True)
class GlossCards:
    ids: range
    tables: dict[str, pa.Table]  # each is sorted by `id`
    texts: pa.Table  # an example's `text` is a row of this

    @classmethod
    def read(cls, run: Run, glossed: Numbering, ids: range) -> Self:
        tables = {name: card_query(run, f"gloss/{name}", glossed, ids) for name in TABLES}
        tables["examples"], texts = query_texts(run, "gloss/texts", tables["examples"])
        return cls(ids, tables, texts)

    def files(self) -> Iterator[File]:
        yield from text_files("contexts", self.texts)
        for number, _, tables in unit_chunks(self.ids, self.tables):
            yield f"glosses/{number}", tables | {"examples": _packed(tables["examples"])}


def _packed(examples: pa.Table) -> pa.Table:
    """With each list as a string: activations as `levels`, and patterns with commas between."""
    activations, patterns = (examples[x].combine_chunks() for x in ("activations", "patterns"))
    counts = activations.value_lengths().to_numpy()
    edges, origins = np.append(0, counts.cumsum()), examples["origin"].to_numpy().repeat(counts)
    shading = encode_joined(activations.flatten().to_numpy() - origins, edges)
    digits = pc.if_else(pc.equal(flat := patterns.flatten(), 0), "", flat.cast(pa.string()))
    kept = examples.drop_columns(["activations", "patterns", "origin", "text_id"])
    return pa.table(
        dict(zip(kept.column_names + shading.column_names, [*kept, *shading], strict=True))
        | {"patterns": pc.binary_join(pa.ListArray.from_arrays(edges, digits), ",")}
    )
