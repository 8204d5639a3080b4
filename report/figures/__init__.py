"""A run's charts. A section declares one, from the forms; the rest draws and writes it."""

from .writer import Chart, Shown, write_figures

__all__ = ["Chart", "Shown", "write_figures"]
