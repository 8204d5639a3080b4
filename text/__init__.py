"""Corpus readers and tokenizers."""
