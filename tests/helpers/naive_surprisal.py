"""Surprisals from PyTorch, one sentence at a time, and sentence pairs to score."""

import math

import numpy as np
import torch

from recurrent_models import WORDS


def surprisals(module, start, ids):
    with torch.no_grad():
        output = module.eval()(torch.tensor([[*start, *ids]]))
    logs = getattr(output, "logits", output)[0, len(start) - 1 : -1].double().log_softmax(-1)
    return -logs[range(len(ids)), ids].numpy() / math.log(2)


def ending_surprisal(module, prefix, ending):
    texts = f". <eos> {prefix}", ending
    return surprisals(module, *([*map(WORDS.index, text.split())] for text in texts)).sum()


def random_pairs(count, seed=0):
    """Few words, so that many share their beginnings."""
    rng = np.random.default_rng(seed)

    def text(fewest, most):
        return " ".join(rng.choice(WORDS[3:7], rng.integers(fewest, most + 1)))

    return [(text(1, 5), f"runs {text(0, 2)}", f"run {text(0, 2)}") for _ in range(count)]
