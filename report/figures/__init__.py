"""A run's charts. Each is declared as a Section, and drawn by a function in forms.py."""

from .writer import Chart, Shown, write_figures

__all__ = ["Chart", "Shown", "write_figures"]
