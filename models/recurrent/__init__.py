"""Recurrent networks, and their training as language models and as calculators."""
