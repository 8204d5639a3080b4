"""The forms in which a model can be given, each read into a `Source`."""
