"""Candidate concepts: finding them in a text, replicating them, and matching them."""
