"""The character classifier."""
