"""The PyTorch runtime: a module is built from a recipe, and its layers are read with hooks.

`recipe`, `weights`, `trust` and `sample` describe a model, and do not import PyTorch.
"""
