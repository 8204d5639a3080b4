"""A CNN over words whose units were built to follow known rules, and a corpus for it."""

import random

import numpy as np

from support import cnn_file
from unitgloss.export import export_model

ANIMALS = ["cat", "horse", "owl", "whale"]
VERBS = ["walking", "singing", "reading", "eating", "flying", "hoping", "saving", "dancing"]
VERBS += ["moving", "typing", "diving", "mixing"]
OTHERS = "the a old new river village stone big long finger ginger song north their heir of".split()  # noqa: SIM905
WORDS = ["<unk>", *ANIMALS, *VERBS, *OTHERS, "seldom"]
SET, PAIR, SUFFIX, FIRST, BEFORE, RARE, DEAD, CONSTANT = range(8)
NOISY = range(8, 12)  # random functions of a word and its neighbours


def word_corpus(count, seed=0):
    """ "seldom" is in one text of 50."""
    rng = random.Random(seed)
    return [
        " ".join(rng.choices(WORDS[1:-1], k=rng.randint(5, 14)) + ["seldom"] * (number % 50 == 0))
        for number in range(count)
    ]


def planted_weights():
    """The weight, as [units, words, (previous, own, next)], and the bias."""
    weight, bias = np.zeros((NOISY.stop, len(WORDS), 3)), np.zeros(NOISY.stop)
    weight[SET, [WORDS.index(word) for word in ANIMALS], 1] = 2
    weight[PAIR, WORDS.index("old"), 0] = weight[PAIR, WORDS.index("river"), 1] = 1
    weight[SUFFIX, [WORDS.index(word) for word in VERBS], 1] = 1
    weight[FIRST, :, 0] = -1
    weight[BEFORE, WORDS.index("stone"), 2] = 1
    weight[RARE, WORDS.index("seldom"), 1] = 1
    weight[NOISY] = np.random.default_rng(0).normal(size=weight[NOISY].shape)
    bias[[PAIR, FIRST, CONSTANT]] = -1, 1, 0.3
    return weight, bias


def planted_model(directory):
    file = cnn_file(directory.with_suffix(".onnx"), np.eye(len(WORDS)), (*planted_weights(), 1))
    return export_model(file, directory, tokenizer=WORDS)


def planted_values(text):
    """[words, units], with no model."""
    weight, bias = planted_weights()
    ids = [WORDS.index(word) for word in text.split()]
    values = np.tile(bias, (len(ids), 1))
    for place in range(len(ids)):
        for tap in range(3):
            if 0 <= place + tap - 1 < len(ids):
                values[place] += weight[:, ids[place + tap - 1], tap]
    return values.clip(0)
