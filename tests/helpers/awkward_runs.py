"""A planted model and a corpus, whose names and texts would all break a careless page."""

import csv
from dataclasses import replace

import numpy as np

from support import ALPHABET, small_corpus, tiny_model
from unitgloss.jobs import explain
from unitgloss.serving.graphs.edits import rename_tensors
from unitgloss.serving.model import load_model

LAYERS = ("</script><b>\"{{ 7*7 }}' $x$ 🙂", "a/b#c?d=1&e+%41 שלום")
LABELS = ("<script>alert(1)</script>", "{{ 7*7 }} $5 $6 \"'", "مرحبا 🙂")
TEXTS = (
    "👨‍👩‍👧 İİ 🙂 KING ring",
    "</script><script>alert(1)</script> sing",
    "<img src=x onerror=alert(1)> \"'` {{ 7*7 }} ${1} $x$ <!-- &amp; \\u0041",
    "שלום עולם wing مرحبا بالعالم",
)
ING, DEAD, UNKNOWN, RIV = range(4)  # the first layer's units


def awkward_model(folder):
    size = len(ALPHABET) + 2
    weight = np.zeros((4, size, 3))
    for unit, string in ((ING, "ing"), (RIV, "riv")):
        weight[unit, [ALPHABET.index(c) + 2 for c in string], range(3)] = 1
    weight[UNKNOWN, 1, 1] = 1
    mixed = (np.random.default_rng(0).normal(0.3, 1, (3, 4, 3)), [0.1] * 3, 1)
    weights = np.eye(size), (weight, [-2, 0, 0, -2], 1), mixed
    model = load_model(tiny_model(folder / "plain", weights=weights))
    graph, names = model.stored_graph(), dict(zip(model.default_layers, LAYERS, strict=True))
    rename_tensors(graph.graph, names)
    layers = tuple(replace(layer, name=names[layer.name]) for layer in model.layers)
    renamed = replace(
        model, graph_bytes=graph.SerializeToString(), layers=layers, default_layers=LAYERS
    )
    renamed.save(folder / "<b>model & co")
    return folder / "<b>model & co"


def awkward_run(folder):
    texts = [*TEXTS, *(f"{number} {text}" for number, text in enumerate(small_corpus(150)))]
    with (folder / "<i>corpus.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [(text, LABELS[0 if "ing" in text else 1 + len(text) % 2]) for text in texts]
        csv.writer(file).writerows([("text", "label"), *rows, rows[-1]])
    return explain(awkward_model(folder), file.name, folder / "run.duckdb", parser="ngram")
