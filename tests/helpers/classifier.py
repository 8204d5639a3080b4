"""A small classifier, as a model directory and as PyTorch functions."""

import numpy as np
import torch
from onnx import helper, load
from torch.nn import functional as F

from support import ALPHABET, cnn_file, save_graph, tiny_weights
from unitgloss.export import export_model


class Classifier:
    """Two convolutions, a maximum over positions, and three classes. By default they are random."""

    def __init__(self, folder, weights=None, dense=None, **options):
        self.embedding, *self.convolutions = weights or tiny_weights()
        random = np.random.default_rng(0).normal(size=(10, 3))
        self.dense = np.float32(random if dense is None else dense)
        file = cnn_file(folder.with_suffix(".onnx"), self.embedding, *self.convolutions)
        body = load(file).graph
        head = [
            helper.make_node("ReduceMax", ["x2", "axes"], ["pooled"], keepdims=0),
            helper.make_node("MatMul", ["pooled", "dense"], ["logits"]),
        ]
        weights = {
            w.name: np.frombuffer(w.raw_data, np.float32).reshape(w.dims) for w in body.initializer
        }
        weights |= {"axes": [2], "dense": self.dense}
        save_graph(file, [*body.node, *head], weights, "logits")
        self.folder = export_model(file, folder, alphabet=ALPHABET, lowercase=True, **options)

    def run(self, text, ablated=None):
        """Layers' activations and log-probabilities. `ablated` is {(depth, unit): value}."""
        ids = [ALPHABET.find(character) + 2 for character in text.lower()]
        x, means = torch.tensor(self.embedding[ids].T), []
        for depth, (weight, bias, padding) in enumerate(self.convolutions):
            x = F.conv1d(x, torch.tensor(weight), torch.tensor(bias), padding=padding).relu()
            for (where, unit), value in (ablated or {}).items():
                if where == depth:
                    x[unit] = value
            means.append(x.mean(1).numpy())
        return means, (x.amax(1) @ torch.tensor(self.dense).double()).log_softmax(0).numpy()


class LastState(torch.nn.Module):
    """Its head reads only the last states. No output depends on `idle`."""

    def __init__(self):
        super().__init__()
        self.embedding = torch.nn.Embedding(len(ALPHABET) + 2, 6)
        self.idle, self.dense = torch.nn.Conv1d(6, 4, 1), torch.nn.Linear(10, 2)
        self.lstm = torch.nn.LSTM(6, 5, batch_first=True, bidirectional=True)

    def forward(self, tokens):
        self.idle(self.embedding(tokens).transpose(1, 2))
        return self.dense(torch.cat(tuple(self.lstm(self.embedding(tokens))[1][0]), 1))
