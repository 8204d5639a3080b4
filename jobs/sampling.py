"""Stages that work on a sample, which the run remembers by its size or its hash."""

from collections.abc import Mapping, Sequence

from ..analysis.database import Database
from ..analysis.stage_states import key_of
from .engine.stage import Stage


def has_sample(stored: Mapping[str, str], stage: Stage, sample: int | str) -> bool:
    return stored.get(key_of(stage.name, "sample")) == str(sample)


def set_sample(database: Database, stages: Sequence[Stage], sample: int | str) -> None:
    """The first stage draws the sample, and the others read it. Another sample clears them all."""
    if not has_sample(database.settings, stages[0], sample):
        with database.transaction():
            for stage in stages:
                stage.clear(database)
            database.record({key_of(stages[0].name, "sample"): sample})
