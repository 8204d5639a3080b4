"""The character translator."""
