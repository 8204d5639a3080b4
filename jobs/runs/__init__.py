"""A run's file: beginning it, loading its corpus, and opening it again with its model."""
