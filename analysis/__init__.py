"""The run database: its schema, the analyses in sql/, and queries on a run."""

from .run import Run, open_run

__all__ = ["Run", "open_run"]
