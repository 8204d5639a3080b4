"""What a job does for a dictionary alone: checking that it fits, and counting rare features."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa

from ...analysis.database import Database
from ...analysis.glosses import describe_dictionary
from ...common.progress import note
from ...glosses.features import is_sparse
from ...serving.dictionaries.layer import FeatureLayer
from ...serving.model import Layer
from ..engine.job import Job
from . import tasks
from .passes import Half

SAMPLED_SITES = 4096


def dictionary_of(layers: Sequence[Layer]) -> FeatureLayer | None:
    return layers[0] if isinstance(layers[0], FeatureLayer) else None


def dictionary_entries(layers: Sequence[Layer]) -> dict[str, str]:
    """For the table `run`, so that later commands find the dictionary."""
    layer = dictionary_of(layers)
    return {"dictionary": layer.origin, "dictionary_reads": layer.reads.name} if layer else {}


def check_dictionary(job: Job, layer: FeatureLayer, fitting: Half) -> pa.Table:
    """Say how well it reconstructs a sample of the corpus. Returns its row of `dictionaries`."""
    sample = pa.table({"text": fitting.sample(SAMPLED_SITES)})
    [rows] = job.executor.map(partial(tasks.dictionary_fit, layer=layer), [sample])
    [fit] = rows.to_pylist()
    row = fit | {
        "layer": layer.name,
        "format": layer.dictionary.format,
        "features": layer.units,
        "reads": layer.reads.name,
        "writes": layer.writes and layer.writes.name,
        "sparse": is_sparse(layer, fit["firings"]),
    }
    summary, warning = describe_dictionary(row)
    note(summary)
    if warning:
        note(f"Warning: {warning}")
    return pa.Table.from_pylist([row])


def note_rare_features(database: Database) -> None:
    [counts] = database.query(
        "SELECT count(*) AS features, count(*) FILTER (verdict = 'dead') AS dead, "
        "count(*) FILTER (verdict = 'too rare to test') AS rare FROM glosses"
    ).to_pylist()
    if left_out := counts["dead"] + counts["rare"]:
        note(
            f"{left_out:,} of {counts['features']:,} features are too rare for this corpus: "
            f"{counts['dead']:,} never fired, and {counts['rare']:,} fired in too few held-out "
            "texts to be tested. A larger corpus would judge more."
        )
