"""Behavioural tests of language models: their items, generated or read from published files."""

from .item import PLURAL, SINGULAR, Item
from .reader import Suites, read_suites

__all__ = ["PLURAL", "SINGULAR", "Item", "Suites", "read_suites"]
