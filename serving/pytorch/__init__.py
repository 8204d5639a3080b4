"""Running a model in PyTorch."""
