"""Models for the PyTorch runtime: users' factories, and random checkpoints of our own."""

from functools import cache

import torch
from torch import nn
from torch.nn import functional as F

from support import ALPHABET
from unitgloss.models.bytenet.network import ByteNet
from unitgloss.models.checkpoint import Checkpoint
from unitgloss.models.vdcnn.network import VDCNN
from unitgloss.text.tokenizers import CharacterTokenizer

IDS = len(ALPHABET) + 2
SEEDS = iter(range(1000))


class Convolutions(nn.Module):
    """A norm and an in-place ReLU, pooling, a ReLU as a function, and probabilities."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embedding = nn.Embedding(IDS, 6)
        self.first = nn.Sequential(nn.Conv1d(6, 7, 3, padding=1), nn.BatchNorm1d(7), nn.ReLU(True))
        self.second, self.dense = nn.Conv1d(7, 9, 3), nn.Linear(9, 3)

    def forward(self, ids):
        x = F.max_pool1d(self.first(self.embedding(ids).mT), 2)
        return self.dense(F.relu(self.second(x)).amax(2)).softmax(1)


class OneHot(nn.Module):
    """It takes one-hot rows, and a norm over the positions fixes their number."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.norm, self.conv = nn.LayerNorm(80), nn.Conv1d(IDS - 2, 5, 3, padding=1)
        self.dense = nn.Linear(5 * 80, 2)

    def forward(self, rows):
        return self.dense(self.conv(self.norm(rows)).relu().flatten(1))


class Branching(nn.Module):
    """Its path depends on its input's values, which a tracer cannot follow."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embedding, self.conv = nn.Embedding(IDS, 4), nn.Conv1d(4, 5, 1)

    def forward(self, ids):
        if ids.min() < 0:
            raise ValueError("a negative id")
        return self.conv(self.embedding(ids).mT).relu()


class ByLength(Branching):
    """It treats texts of over 30 tokens in another way."""

    def forward(self, ids):
        return self.conv(self.embedding(ids).mT * (2 if ids.size(1) > 30 else 1)).relu()


class Gated(Branching):
    """Activation functions that are not modules, one of them after pooling."""

    def __init__(self):
        super().__init__()
        self.pooled, self.plain = nn.Conv1d(5, 5, 1), nn.Conv1d(5, 5, 1)

    def forward(self, ids):
        x = F.max_pool1d(self.pooled(F.gelu(self.conv(self.embedding(ids).mT))), 2).relu()
        return self.plain(x).relu()


class Forgetful(Branching):
    """Part of it is random, and is not in its state_dict."""

    def __init__(self):
        super().__init__()
        self.shift = torch.randn((), generator=torch.Generator().manual_seed(next(SEEDS)))

    def forward(self, ids):
        return self.conv(self.embedding(ids).mT + self.shift)


@cache
def always_the_same():
    return Convolutions()


def checkpoint(name):
    torch.manual_seed(0)
    tokenizer = CharacterTokenizer(ALPHABET, True)
    arguments = {"vocabulary": tokenizer.size}
    if name == "vdcnn":
        module = VDCNN(**(arguments := arguments | {"classes": 3}))
        module(torch.randint(tokenizer.size, (8, 40)))  # moves its norms' statistics
    else:
        arguments |= {"target_vocabulary": tokenizer.size, "channels": 8}
        module = ByteNet(**(arguments := arguments | {"encoder_depth": 2, "decoder_depth": 1}))
    origin = {"architecture": name, "arguments": arguments}
    return Checkpoint(module, tokenizer, 90, [], origin, tokenizer if name == "bytenet" else None)


class Packing(nn.Module):
    """It takes one tuple of ids and lengths, and packs them."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embedding, self.dense = nn.Embedding(IDS, 4), nn.Linear(5, 2)
        self.gru = nn.GRU(4, 5, batch_first=True)

    def forward(self, batch):
        ids, lengths = batch
        packed = nn.utils.rnn.pack_padded_sequence(self.embedding(ids), lengths, True, False)
        states, _ = nn.utils.rnn.pad_packed_sequence(self.gru(packed)[0], True)
        return self.dense(states.amax(1))
