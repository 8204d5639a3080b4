"""`explain` and `sweep`: the concepts that each unit is aligned with."""
