"""Recipes that train, run and compare."""
