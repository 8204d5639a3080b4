"""Helpers that every package uses. Importing it turns off the dependencies' telemetry."""

from .errors import UserError
from .telemetry import stop_calls_home

__all__ = ["UserError"]

stop_calls_home()
