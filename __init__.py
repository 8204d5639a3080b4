"""Tells you what each unit of a text model detects."""
