"""PyTorch architectures and their training. Needs the `torch` extra."""
