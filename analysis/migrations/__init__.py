"""The versions of a run's format, and the steps from each to the next."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ..connection import Connection, connect_to_run, read_settings
from ..scripts import scripts_in
from ..stage_records import StageRecord, read_records
from . import version2


class Version(NamedTuple):
    schemas: tuple[str, ...]  # the SQL files of what it adds; a view comes after what it reads
    convert: Callable[[Connection], None] | None = None  # the rows of the version before


_DIAGNOSTICS = ("behaviour", "ablation", "probes", "interventions", "decomposition", "arithmetic")

VERSIONS = {
    1: Version(
        (
            *("schema", "evidence/schema", "validation/schema", "audit/schema", "studies/schema"),
            *(*scripts_in("studies/scores"), "studies/scores", *scripts_in("studies/views")),
            *(f"diagnostics/schema/{name}" for name in ("diagnoses", *_DIAGNOSTICS)),
        )
    ),
    2: Version(
        (
            "stages",
            "pooling",
            "tokenizer",
            "reductions/schema",
            "keep/schema",
            "diagnostics/schema/screening",
            "diagnostics/schema/features",
            "glosses/schema",
            "effects/schema",
        ),
        version2.convert,
    ),
}


def stored_stages(path: Path) -> dict[str, StageRecord]:
    """The records of a run's stages on its corpus, without migrating it."""
    with connect_to_run(path) as connection:
        stored = read_settings(connection)
        if stored["format_version"] == "1":
            return version2.corpus_records(stored)
        return read_records(connection)
