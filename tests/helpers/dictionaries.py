"""Dictionaries' files: those that the libraries wrote, and changed copies of them."""

import json
import shutil

import numpy as np
from safetensors.numpy import load_file, save_file

from support import ROOT

FILES = ROOT / "tests" / "serving" / "dictionaries" / "files"  # by dictionary_fixtures.py


def changed_copy(name, parent, tensors=None, **settings):
    """A tensor of None is removed."""
    folder = parent / (FILES / name).name
    shutil.copytree(FILES / name, folder)
    config = folder / "cfg.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | settings))
    if tensors:
        [file] = folder.glob("*.safetensors")
        save_file({k: x for k, x in (load_file(file) | tensors).items() if x is not None}, file)
    return folder


def gemma_scope(path, weights, threshold=0.0, bias=0.0):
    """`weights` is [features, width], for the encoder and the decoder alike."""
    weights = np.float32(weights)
    zeros = np.zeros(len(weights), np.float32)
    rest = {"b_enc": zeros + bias, "threshold": zeros + threshold, "b_dec": weights[0] * 0}
    np.savez(path, W_enc=weights.T, W_dec=weights, **rest)
    return path
