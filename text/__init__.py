"""Corpus readers and tokenizers."""

from .tokenizers import ByteTokenizer, CharacterTokenizer, SubwordTokenizer, Tokenizer

__all__ = ["ByteTokenizer", "CharacterTokenizer", "SubwordTokenizer", "Tokenizer"]
