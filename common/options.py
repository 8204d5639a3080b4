"""The forms in which an option that takes several values may be given."""

from collections.abc import Iterable
from typing import Any


def listed(given: Any) -> list[Any]:
    """One value, an iterable of them, or None for none."""
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def comma_listed(given: Any) -> list[Any]:
    """Like `listed`, but one string may hold several names, between commas."""
    return [name.strip() for name in given.split(",")] if isinstance(given, str) else listed(given)
