"""`score` and `ablate`: a language model on test items, whole and without some of its units."""
