"""What a job does for a dictionary alone: checking that it fits, and counting rare features."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa

from ...analysis.database import Database
from ...common.progress import note
from ...glosses.features import is_sparse
from ...serving.dictionaries.layer import FeatureLayer
from ...serving.model import Layer
from ..engine.job import Job
from . import tasks
from .passes import Half

SAMPLED_SITES = 4096
LEAST_EXPLAINED = 0.5  # of the variance. Below it, a dictionary is probably in the wrong place.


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
    [fit], dictionary = rows.to_pylist(), layer.dictionary
    share, writes = fit["variance_explained"], layer.writes and layer.writes.name
    about = f"{layer.name} ({dictionary.format}) has {layer.units:,} features on {layer.reads.name}"
    if share is None:
        note(f"Warning: {about}. What it should reconstruct is unknown, so its fit is not checked.")
    elif dictionary.decoder is None:
        note(f"{about}. They span {share:.1%} of its variance.")
    else:
        shown = f"{share:.1%}" if share > 0 else "none"
        note(
            f"{about}, of which {fit['firings']:,.1f} fire at a position. They reconstruct "
            f"{shown} of the variance of {writes}, over {fit['positions']:,} positions."
        )
        if share < LEAST_EXPLAINED:
            note(
                "Warning: that is low. The dictionary may be for another layer, model or "
                "normalisation, and then its glosses mean nothing."
            )
    row = {
        "layer": layer.name,
        "format": dictionary.format,
        "features": layer.units,
        "reads": layer.reads.name,
        "writes": writes,
        "sparse": is_sparse(layer, fit["firings"]),
    }
    return pa.Table.from_pylist([row | fit])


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
