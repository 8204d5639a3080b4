"""Stages, and the one function that brings them up to date."""
