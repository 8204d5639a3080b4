"""What is done to a shard of texts. Arrow in and Arrow out: the same here and on Ray."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from scipy import sparse

from ...common.arrays import Floats, Integers, finite_or_null
from ...glosses.examples import Margins
from ...glosses.features import feature_firings, feature_values, fit_of
from ...glosses.fitting_sums import Scales
from ...glosses.gram import count_pairs
from ...glosses.halves import Shard
from ...glosses.predictions import patterns_along
from ...glosses.selection import Rules
from ...glosses.sparse.shard import SparseShard
from ...glosses.split import group_of, split_keys
from ...glosses.terms import Terms
from ...glosses.values import Units, probe, site_reader, site_values
from ...serving.dictionaries.layer import FeatureLayer
from ...serving.inference import Inference
from ...serving.model import Layer
from ..tasks import cpu_only
from .labels import Label, label_matrix
from .totals import to_rows


@cpu_only
def split(inference: Inference, shard: pa.Table, *, seed: int) -> pa.Table:
    """Each text's key, which goes by as much of it as the model reads, and its number of sites."""
    texts = shard["text"].to_pylist()
    seen = [text[:length] for text, length in zip(texts, shard["seen"].to_pylist(), strict=True)]
    sites = site_reader(inference.model).count(texts)
    return pa.table({"text_id": shard["text_id"], "key": split_keys(seen, seed), "sites": sites})


def describe_layers(inference: Inference, _: pa.Table, *, layers: Sequence[Layer]) -> pa.Table:
    if isinstance(features := layers[0], FeatureLayer):
        signed = [features.dictionary.encoder.linear]
        causal = [all(probe(inference, features.reads.layers)[1])]
    else:
        signed, causal = probe(inference, layers)
    return pa.table({"layer": [x.name for x in layers], "signed": signed, "causal": causal})


def dictionary_fit(inference: Inference, shard: pa.Table, *, layer: FeatureLayer) -> pa.Table:
    texts = shard["text"].to_pylist()
    found = fit_of(inference, texts, site_reader(inference.model).read(texts), layer)
    return pa.table({name: finite_or_null(np.array([x])) for name, x in found._asdict().items()})


@cpu_only
def pairs_of_terms(inference: Inference, shard: pa.Table, *, terms: Terms) -> pa.Table:
    """What these texts add to XᵀX."""
    sites = site_reader(inference.model).read(shard["text"].to_pylist())
    cells, counts = count_pairs(terms, sites)
    return pa.table({"cell": cells, "count": counts})


def fit(
    inference: Inference, shard: pa.Table, *, units: Units, terms: Terms, sites: int, top_k: int
) -> pa.Table:
    return to_rows(_open(inference, shard, units).fit(terms, sites, top_k))


def judge(
    inference: Inference,
    shard: pa.Table,
    *,
    units: Units,
    terms: Terms,
    rules: Sequence[Rules],
    tables: Sequence[Floats],
    margins: Sequence[Margins],
    scales: Scales,
    top_k: int,
) -> pa.Table:
    opened = _open(inference, shard, units)
    return to_rows(opened.judge(terms, rules, tables, margins, scales, top_k))


def judge_labels(
    inference: Inference,
    shard: pa.Table,
    *,
    units: Units,
    labels: Sequence[Label],
    rules: Sequence[Rules],
    columns: Integers,
    scales: Scales,
) -> pa.Table:
    opened = _open(inference, shard, units)
    matrix = label_matrix(labels, shard["text"].to_pylist(), opened.sites, inference.model)
    return to_rows(opened.judge_labels(matrix, rules, columns, scales))


@cpu_only
def annotate(
    inference: Inference, shard: pa.Table, *, terms: Terms, bits: sparse.csr_array
) -> pa.Table:
    """The characters of each text's sites, and the patterns of its examples' sites, end to end.

    A text's `examples` each have a `column` of `bits`, a `first` site and a `count` of sites.
    """
    sites = site_reader(inference.model).read(shard["text"].to_pylist())
    starts, stops = (pa.LargeListArray.from_arrays(sites.edges, np.int32(x)) for x in sites.spans.T)
    examples = shard["examples"].combine_chunks()
    column, first, count = (field.to_numpy() for field in examples.flatten().flatten())
    text = np.arange(len(shard)).repeat(examples.value_lengths())
    runs = (sites.edges[text] + first)[:, None] + np.outer(count, [0, 1])
    patterns = patterns_along(bits, terms.matrix(sites), column, runs)
    edges = np.append(0, np.bincount(text, count).cumsum()).astype(np.int64)
    return pa.table(
        {
            "text_id": shard["text_id"],
            "starts": starts,
            "stops": stops,
            "patterns": pa.LargeListArray.from_arrays(edges, patterns),
        }
    )


def _open(inference: Inference, shard: pa.Table, units: Units) -> Shard:
    texts = shard["text"].to_pylist()
    sites = site_reader(inference.model).read(texts)

    def values_of(run: slice) -> Floats:
        if not isinstance(layer := units.layers[0], FeatureLayer):
            return site_values(inference, texts[run], sites, run.start, units)
        encode = feature_firings if units.sparse else feature_values
        return encode(inference, texts[run], sites, run.start, layer)

    return (SparseShard if units.sparse else Shard)(
        text_ids=shard["text_id"].to_numpy(),
        groups=group_of(shard["key"].to_numpy()),
        sites=sites,
        signed=units.signed,
        values_of=values_of,
        threads=inference.backend.concurrency,
    )
