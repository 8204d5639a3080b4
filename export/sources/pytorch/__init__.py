"""The sources that need PyTorch. Nothing here is imported unless one of them is given."""
