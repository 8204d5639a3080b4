"""Pages and figures from a run, and the explorer."""
