"""A model and texts of any size, which cost little to make and to run."""

import csv
import random
import string

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from unitgloss.cli.demo import SAMPLE
from unitgloss.export import export_model

ALPHABET = string.ascii_lowercase + string.digits + " .,()-"


def wide_model(folder, layers, units):
    """Layers of random units, each one convolution over the characters."""
    if (folder / "wide").exists():
        return folder / "wide"
    normal = np.random.default_rng(0).normal
    weights = {"embedding": normal(size=(len(ALPHABET) + 2, 8))}
    nodes = [
        helper.make_node("Gather", ["embedding", "ids"], ["embedded"]),
        helper.make_node("Transpose", ["embedded"], ["x"], perm=[0, 2, 1]),
    ]
    for i in range(layers):
        weights |= {f"w{i}": normal(0, 0.2, (units, 8, 3)), f"b{i}": normal(-1, 0.2, units)}
        nodes += [
            helper.make_node("Conv", ["x", f"w{i}", f"b{i}"], [f"c{i}"], pads=[1, 1]),
            helper.make_node("Relu", [f"c{i}"], [f"y{i}"]),
        ]
    graph = helper.make_graph(
        nodes,
        "wide",
        [helper.make_tensor_value_info("ids", TensorProto.INT64, ("batch", "length"))],
        [helper.make_tensor_value_info(f"y{i}", TensorProto.FLOAT, None) for i in range(layers)],
        [numpy_helper.from_array(np.float32(value), name) for name, value in weights.items()],
    )
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)])
    onnx.save(model, folder / "wide.onnx")
    options = {"alphabet": ALPHABET, "lowercase": True, "layers": "conv*"}
    return export_model(folder / "wide.onnx", folder / "wide", **options)


def short_texts(count):
    """Nine words each, drawn from the demo's texts."""
    lines = [path.read_text("utf-8").splitlines() for path in sorted(SAMPLE.glob("*.csv"))]
    words = [word for each in lines for row in csv.DictReader(each) for word in row["text"].split()]
    rng = random.Random(0)
    return (" ".join(rng.choices(words, k=9)) for _ in range(count))


def templated_texts(count):
    """Messages of one template. Some pairs are near-duplicates, and the rest come close."""
    rng, days = random.Random(0), ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]
    return [
        f"Your order {10_000 + number} has been shipped from depot {rng.randrange(40)} and will "
        f"arrive on {rng.choice(days)}."
        for number in range(count)
    ]
