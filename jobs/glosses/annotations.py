"""What a card needs of an example's sites: their characters, and the terms that hold at each."""

from functools import partial

import numpy as np
import pyarrow as pa
from scipy import sparse

from ...glosses.terms import Terms
from ..engine.job import Job
from . import tasks
from .passes import SHARD_SITES

TEXTS = """
    SELECT
        text_id, left(text, seen + 1000) AS text,
        (sum(sites) OVER (ORDER BY text_id) // ?)::BIGINT AS shard,
        text_id NOT IN (SELECT text_id FROM _site_spans) AS new
    FROM _texts JOIN _gloss_texts USING (text_id)
    WHERE text_id IN (SELECT unnest(?)) ORDER BY text_id
"""


def annotated(
    job: Job, examples: pa.Table, terms: Terms, bits: sparse.csr_array
) -> dict[str, pa.Table]:
    """The rows of `_gloss_examples`, and those of `_site_spans` that earlier passes did not give.

    Each of the `examples` has its unit's `column` of the `bits`.
    """
    if not len(examples):
        return {}
    order = np.argsort(examples["text_id"].to_numpy(), kind="stable")
    text_ids, firsts = np.unique(examples["text_id"].to_numpy()[order], return_index=True)
    counts = np.hstack([each.value_lengths() for each in examples["activations"].chunks])
    fields = {name: examples[name].to_numpy() for name in ("column", "first")} | {"count": counts}
    runs = pa.StructArray.from_arrays([each[order] for each in fields.values()], list(fields))
    texts = job.database.query(TEXTS, SHARD_SITES, text_ids.tolist()).append_column(
        "examples", pa.LargeListArray.from_arrays(np.append(firsts, len(runs)), runs)
    )
    _, *edges = np.unique(texts["shard"].to_numpy(), return_index=True, return_counts=True)
    task = partial(tasks.annotate, terms=terms, bits=bits)
    found = pa.concat_tables(job.executor.map(task, map(texts.slice, *edges)))
    patterns = pa.LargeListArray.from_arrays(
        np.append(0, counts[order].cumsum()), found["patterns"].combine_chunks().flatten()
    ).take(np.argsort(order))
    return {
        "_gloss_examples": examples.drop_columns("column").append_column("patterns", patterns),
        "_site_spans": found.drop_columns("patterns").filter(texts["new"]),
    }
