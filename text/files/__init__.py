"""Users' files, however they were saved, as lines, JSON values and tables."""
