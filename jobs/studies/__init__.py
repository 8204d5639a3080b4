"""The studies of the paper, on a finished run."""
