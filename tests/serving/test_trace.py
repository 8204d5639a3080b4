"""A unit's activation at each position of a text."""

import json

import numpy as np
import pytest
import torch

from support import ALPHABET, tiny_model
from unitgloss.export import load_module
from unitgloss.serving import trace
from unitgloss.serving.model import load_model


@pytest.mark.parametrize("depth", range(4))
def test_a_trace_is_what_a_hook_sees_and_its_spans_tile_the_text(depth):
    text, seen = "Her first album, 🙂 Straße.", []
    module, layer = load_module("vdcnn_dbpedia"), f"block{depth}"
    module.blocks()[layer].register_forward_hook(lambda *call: seen.append(call[2][0, 24]))
    with torch.no_grad():
        module(torch.from_numpy(load_model("vdcnn_dbpedia").tokenizer.encode([text], 99).ids)[None])
    found = trace("vdcnn_dbpedia", text, layer=layer, unit=24).to_pydict()
    np.testing.assert_allclose(found["activation"], seen[0], atol=1e-4)
    assert text.startswith("".join(found["text"]))
    assert found["end"][-1] > len(text) - 2**depth


@pytest.mark.parametrize("padding", [0, 1, 2])
def test_a_detector_fires_at_the_middle_of_its_string(padding, tmp_path, cli):
    size = len(ALPHABET) + 2
    weight = np.zeros((2, size, 3))
    weight[0, [ALPHABET.index(c) + 2 for c in "ing"], range(3)] = 1
    model = tiny_model(tmp_path / "m", weights=(np.eye(size), (weight, [-2, 0], padding)))
    _, out, _ = cli("trace", model, "İİ 🙂 KING me", "--layer", "conv0", "--unit", 0, "--json")
    fired = [
        (row["start"], row["end"], row["text"]) for row in json.loads(out) if row["activation"]
    ]
    assert fired == [(7, 8, "N")]


@pytest.mark.parametrize(
    ("text", "layer", "unit", "message"),
    [("a", "conv9", 0, "no layer"), ("a", "conv0", 6, "no unit 6"), (" ", "conv0", 0, "no token")],
)
def test_mistakes(text, layer, unit, message, tiny, cli):
    status, _, error = cli("trace", tiny, text, "--layer", layer, "--unit", unit)
    assert status == 2
    assert message in error
