"""A run's charts. A section declares one, from the forms; the rest draws and writes it."""

from .writing import Chart, Shown, write_figures

__all__ = ["Chart", "Shown", "write_figures"]
