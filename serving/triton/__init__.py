"""Triton Inference Server: configuring it, starting it and calling it."""
