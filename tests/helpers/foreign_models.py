"""Models as others write them, and the check of an export against their own activations."""

import numpy as np
import onnx
import torch
from onnx.numpy_helper import from_array
from torch import nn
from torch.nn import functional as F

from support import WORDS, query, small_corpus
from unitgloss.jobs import explain
from unitgloss.serving.graphs.edits import keep_outputs
from unitgloss.serving.model import load_model
from unitgloss.serving.session import Session

VOCABULARY = ["<pad>", "<unk>", ".", "!", *(word.lower() for word in WORDS)]


class Kim(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(len(VOCABULARY), 8)
        self.convs = nn.ModuleList(nn.Conv2d(1, 4, (width, 8)) for width in (3, 4, 5))
        self.dropout = nn.Dropout()
        self.fc = nn.Linear(12, 2)

    def forward(self, x):
        x = self.embed(x).unsqueeze(1)
        x = [F.relu(conv(x)).squeeze(3) for conv in self.convs]
        x = [F.max_pool1d(each, each.size(2)).squeeze(2) for each in x]
        return self.fc(self.dropout(torch.cat(x, 1)))


def hooked(module, *inputs, **named):
    """What each submodule gave in each of its calls, by path. "" is the module itself."""
    calls = {}

    def keep(path, output):
        first = output if isinstance(output, torch.Tensor) else output[0]
        calls.setdefault(path, []).append(first.clone())

    hooks = [
        each.register_forward_hook(lambda _, __, output, path=path: keep(path, output))
        for path, each in module.named_modules()
    ]
    with torch.no_grad():
        module.eval()(*inputs, **named)
    for hook in hooks:
        hook.remove()
    return calls


def assert_matches(directory, expected, lengths):
    """`expected` gives each layer as [batch, units, positions] for some ids, and any logits."""
    model = load_model(directory)
    graph = model.stored_graph()
    onnx.checker.check_model(graph)
    names = [output.name for output in graph.graph.output]
    session = Session(
        keep_outputs(graph, [*names, *(each.tensor for each in model.layers)]).SerializeToString()
    )
    for length in lengths:
        ids = torch.randint(model.tokenizer.size, (3, length))
        found, wanted = session({"tokens": ids.numpy()}), expected(ids)
        assert set(names) == wanted.keys()
        for layer in model.layers:
            positions = np.moveaxis(found[layer.tensor], layer.channel_axis, 1)
            np.testing.assert_allclose(positions, wanted[layer.name], atol=1e-4, err_msg=layer.name)
            np.testing.assert_allclose(found[layer.name], wanted[layer.name].mean(2), atol=1e-4)
        for task in wanted.keys() & {"logits", "next_word"}:
            np.testing.assert_allclose(found[task], wanted[task], atol=1e-4)
    return model


def silenced(directory, name, ids):
    """The logits when unit 1 of a layer's `source` is 0."""
    model = load_model(directory)
    [layer], stored = model.select_layers([name]), model.stored_graph()
    [values] = Session(keep_outputs(stored, [layer.source]).SerializeToString())(
        {"tokens": ids.numpy()}
    ).values()
    np.moveaxis(values, layer.source_axis, 0)[1] = 0
    [node] = (node for node in stored.graph.node if layer.source in node.output)
    node.CopyFrom(onnx.helper.make_node("Constant", [], [layer.source], value=from_array(values)))
    return Session(stored.SerializeToString())({"tokens": ids.numpy()})["logits"]


def assert_explained(directory):
    """Some of the texts are shorter than any convolution is wide."""
    corpus = ["Oslo", "old film", *small_corpus(10)]
    db = explain(directory, corpus, directory.with_suffix(".duckdb"), parser="ngram", top_k=2)
    units = sum(layer.units for layer in load_model(directory).select_layers(None))
    assert query(db, "SELECT count(activation) FROM activations") == [(units * len(corpus),)]
    aligned = query(db, "SELECT layer, unit FROM alignments WHERE rank = 1 ORDER BY ALL")
    assert aligned == query(db, "SELECT layer, unit FROM units WHERE NOT dead ORDER BY ALL") != []
    return db
