"""Stages that work on a sample, whose size the run remembers."""

from collections.abc import Mapping, Sequence

from ..analysis.database import Database
from .stage import Stage


def has_sample(stored: Mapping[str, str], stage: Stage, size: int) -> bool:
    return stored.get(_key(stage)) == str(size)


def set_sample(database: Database, stages: Sequence[Stage], size: int) -> None:
    """The first stage draws the sample, and the others read it. Another size clears them all."""
    if not has_sample(database.settings, stages[0], size):
        with database.transaction():
            for stage in stages:
                stage.clear(database)
            database.record({_key(stages[0]): size})


def _key(stage: Stage) -> str:
    return f"stage.{stage.name}.sample"
