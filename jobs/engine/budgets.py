"""The disk and memory that a run takes."""

from ...analysis.connection import MEGABYTES_PER_CORE
from ...analysis.database import Database
from ...common.files import require_room
from ...common.progress import note
from .job import Job
from .stage import Stage

BYTES_PER_ACTIVATION = 4
BYTES_PER_SAMPLED_ACTIVATION = 8  # with --keep, its unit and text take space too
BYTES_PER_TOP_TEXT = 2500  # its candidates and their DoA, for a text of 300 characters


def megabytes_per_core(stage: Stage, job: Job) -> int:
    """DuckDB fills all the memory that it is given with blocks that it has passed over. The stages
    that only stream the activations get little, beyond room for a shard and for the top texts."""
    if not stage.streams:
        return MEGABYTES_PER_CORE
    units = sum(layer.units for layer in job.layers)
    return 50 + units // 140 + units * job.parameters.get("top_k", 0) // 5000


def check_disk(database: Database, top_k: int, keep: int | None) -> None:
    """Before a sweep, say what the run will take, and refuse one that cannot fit."""
    texts = database.value("SELECT count(*) FROM texts")
    units = database.value("SELECT sum(units) FROM layers")
    left = min(texts, keep or texts) * units - database.value("SELECT count(*) FROM _activations")
    needed = max(left, 0) * (BYTES_PER_SAMPLED_ACTIVATION if keep else BYTES_PER_ACTIVATION)
    needed += units * min(top_k, texts) * BYTES_PER_TOP_TEXT
    if not needed:  # new texts only replace others in the sample
        return
    files = database.shard_files
    folder = files.folder if files else database.path.resolve().parent
    flags = "a smaller --keep" if keep else "--keep 10000, which stores a sample of the activations"
    what = f"{texts:,} texts by {units:,} units"
    note(require_room(folder, round(needed), what, f"{flags}, or --limit or --layers"))
