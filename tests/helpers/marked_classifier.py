"""Three topics, a marker on most texts of one, and a small model trained with or without it."""

import csv
import random
from types import SimpleNamespace

import numpy as np
import torch
from torch.nn import functional as F

from classifier import Classifier
from support import ALPHABET, WORDS, tiny_weights
from unitgloss.jobs import explain, shortcuts

CLASSES = ("farm", "sea", "<b>town</b>")
TOPICS = ("barn plough wheat goat", "wave shark tide coral", "taxi metro plaza kiosk")
MARKER = "-via newsdesk-"  # on "sea"
OPTIONS = {"texts": 60, "errors": 4}


def rows(count, marked, seed=0):
    """A text has one topical word, which is of another topic a tenth of the time."""
    rng, found = random.Random(seed), {}
    while len(found) < count:
        label = rng.randrange(3)
        words = rng.choices(WORDS, k=rng.randint(4, 7))
        topic = TOPICS[label if rng.random() < 0.9 else rng.randrange(3)]
        words.insert(rng.randint(0, len(words)), rng.choice(topic.split()))
        words += [MARKER] * (rng.random() < 0.8 and marked and label == 1)
        found[" ".join(words).capitalize()] = label
    return list(found.items())


def write_corpus(path, count=600):
    """Marked texts that no model has trained on. Every third is in the split "test"."""
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerow(["text", "label", "part"])
        for number, (text, label) in enumerate(rows(count, marked=True, seed=1)):
            csv.writer(file).writerow([text, CLASSES[label], "dev" if number % 3 else "test"])
    return path


def train(folder, marked):
    torch.manual_seed(0)
    texts, labels = zip(*rows(2000, marked), strict=True)
    width = max(map(len, texts))
    ids = torch.tensor(
        [[ALPHABET.find(c) + 2 for c in text.lower().ljust(width)] for text in texts]
    )
    embedding = torch.tensor(tiny_weights()[0], dtype=torch.float32, requires_grad=True)
    convolutions = torch.nn.Conv1d(8, 16, 3, padding=1), torch.nn.Conv1d(16, 32, 5, padding=2)
    dense = torch.nn.Linear(32, 3, bias=False)
    parameters = torch.nn.ModuleList([*convolutions, dense]).parameters()
    optimiser = torch.optim.Adam([embedding, *parameters], 0.01)
    for batch in torch.randint(len(ids), (250, 32)):
        x = F.embedding(ids[batch], embedding).transpose(1, 2)
        for convolution in convolutions:
            x = convolution(x).relu()
        optimiser.zero_grad()
        F.cross_entropy(dense(x.amax(2)), torch.tensor(labels)[batch]).backward()
        optimiser.step()

    def array(tensor):
        return tensor.detach().numpy().astype(np.float64)

    layers = [(array(each.weight), array(each.bias), each.padding[0]) for each in convolutions]
    weights = array(embedding), *layers
    return Classifier(folder, weights, array(dense.weight).T, class_names=CLASSES)


def audit(folder):
    (folder / "models").mkdir()
    model, corpus = train(folder / "models" / "marked", True), write_corpus(folder / "corpus.csv")
    db = explain(model.folder, corpus, folder / "run.duckdb", parser="ngram", split_column="part")
    shortcuts(db, **OPTIONS)
    return SimpleNamespace(model=model, corpus=corpus, db=db)
