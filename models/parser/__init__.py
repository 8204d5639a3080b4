"""Training the built-in constituency parser. Needs the `benepar` extra."""
