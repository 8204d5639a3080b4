"""The tokens that each unit promotes and suppresses, by the direct path."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ...serving.direct_path import direct_path
from ...serving.inference import Inference
from ...serving.model import Layer
from ...text.tokenizers.spellings import spellings_of
from .outputs import directions_of, written_layer

ROWS = pa.schema(
    [
        *(("layer", pa.string()), ("unit", pa.int32()), ("rank", pa.int32())),
        *(("token", pa.string()), ("logit", pa.float32()), ("token_id", pa.int32())),
    ]
)


def promote(inference: Inference, shard: pa.Table, *, layers: Sequence[Layer], k: int) -> pa.Table:
    """Ranks count from 1 at each end. A layer that has no direct path gets no rows."""
    path, parts = direct_path(inference), [ROWS.empty_table()]
    spellings = pa.array(spellings_of(inference.model.tokenizer))
    for layer in layers:
        units = shard["unit"].to_numpy()[np.asarray(shard["layer"]) == layer.name]
        if not (len(units) and (written := written_layer(layer)) and path.reaches(written)):
            continue
        ids, logits = path.top_tokens(written, directions_of(layer, units), k)
        row, _, rank = kept = np.nonzero(logits * [[1], [-1]] > 0)
        names = pa.repeat(layer.name, len(row))
        columns = names, units[row], rank + 1, spellings.take(ids[kept]), logits[kept], ids[kept]
        parts.append(pa.table(list(columns), ROWS.names).cast(ROWS))
    return pa.concat_tables(parts)
