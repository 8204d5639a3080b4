"""Dictionaries: sparse autoencoders, transcoders and directions, each read as one more layer."""
