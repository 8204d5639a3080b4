"""Exporting a model for the PyTorch runtime. Nothing is traced, and no graph is stored."""
