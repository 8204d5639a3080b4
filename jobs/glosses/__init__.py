"""The job that gives each unit a gloss, and scores labels in the same way."""
