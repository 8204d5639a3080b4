"""Small recurrent language models, and a plain NumPy loop that computes every gate."""

import numpy as np
import torch
from torch import nn

WORDS = ["<unk>", "<eos>", ".", "the", "cat", "cats", "dog", "dogs", "near", "runs", "run"]
KINDS = {"srn": nn.RNN, "relu": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}


class LanguageModel(nn.Module):
    def __init__(self, embedding, rnn, decoder):
        super().__init__()
        self.embedding, self.rnn, self.decoder = embedding, rnn, decoder

    def forward(self, tokens):
        return self.decoder(self.rnn(self.embedding(tokens))[0])


def random_lm(cell="lstm", seed=0, layers=2, units=5):
    torch.manual_seed(seed)
    options = {"nonlinearity": "relu"} if cell == "relu" else {}
    rnn = KINDS[cell](4, units, layers, batch_first=True, **options)
    return LanguageModel(nn.Embedding(len(WORDS), 4), rnn, nn.Linear(units, len(WORDS))).eval()


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def naive_components(module, cell, tokens):
    """By name, every component along one text: [length, units]."""
    found, inputs = {}, module.embedding.weight.detach().numpy()[tokens]
    for depth, weights in enumerate(module.rnn.all_weights):
        w, u, w_bias, u_bias = (each.detach().double().numpy() for each in weights)
        h = c = np.zeros(u.shape[1])
        steps = []
        for x in inputs:
            fed, recalled = w @ x + w_bias, u @ h + u_bias
            if cell == "lstm":
                i, f, g, o = np.split(fed + recalled, 4)
                step = {"i": sigmoid(i), "f": sigmoid(f), "g": np.tanh(g), "o": sigmoid(o)}
                c = step["c"] = step["f"] * c + step["i"] * step["g"]
                h = step["o"] * np.tanh(c)
            elif cell == "gru":
                r, z, _ = np.split(sigmoid(fed + recalled), 3)
                n = np.tanh(np.split(fed, 3)[2] + r * np.split(recalled, 3)[2])
                step, h = {"r": r, "z": z, "n": n}, z * h + (1 - z) * n
            else:
                step, h = {}, np.tanh(fed + recalled) if cell == "srn" else (fed + recalled).clip(0)
            steps.append(step | {"h": h})
        layer = f"{'srn' if cell == 'relu' else cell}{depth}"
        found |= {f"{layer}.{x}": np.array([step[x] for step in steps]) for x in steps[0]}
        inputs = found[f"{layer}.h"]
    return found
