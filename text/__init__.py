"""Corpus readers and tokenizers."""

from .tokenizers import CharacterTokenizer, SubwordTokenizer, Tokenizer

__all__ = ["CharacterTokenizer", "SubwordTokenizer", "Tokenizer"]
