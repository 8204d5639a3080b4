"""`score` and `ablate`: testing a language model, intact and with units silenced."""
