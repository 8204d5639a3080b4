"""Comparing two runs: units that behave alike, and concepts and terms that only one of them has."""
