"""The checks that `validate` adds to a finished run."""
