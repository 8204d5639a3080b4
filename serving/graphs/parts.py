"""Pieces of a causal transformer's graph, from one layer's values to a later tensor."""

from collections.abc import Callable, Collection

import numpy as np
import onnx
from onnx import TensorProto, helper

from ...common.arrays import Floats
from ..model import BLOCK_LAYER, INPUT, NEXT_WORD, Model
from ..session import Session
from .ablation import RESHAPING
from .edits import needed_for
from .origins import lineage, producers_of, unaliased


class GraphParts:
    def __init__(self, model: Model) -> None:
        self._model, self._proto = model, model.stored_graph()
        self._producers = producers_of(self._proto.graph)
        self._layers = {x.name: x for x in model.layers if BLOCK_LAYER.fullmatch(x.name)}
        self._sources = {x: unaliased(y.source, self._producers) for x, y in self._layers.items()}

    def writer(self, layer: str) -> Callable[[Floats], Floats] | None:
        if not (match := BLOCK_LAYER.fullmatch(layer)) or layer not in self._layers:
            return None
        residual = f"residual{match[2]}"
        if layer == residual:
            return np.copy
        if not {residual, f"ffn{match[2]}"} <= self._layers.keys():
            return None
        part = self._part(layer, self._sources[residual], self._layers.keys() - {residual})
        return part and (lambda values: part(values)[:, 0])

    def read_out(self) -> Callable[[Floats], Floats] | None:
        """None if blocks normalise the stream itself, as no path then goes around them."""
        residuals = [name for name in self._layers if name.startswith("residual")]
        if not residuals:
            return None
        steps = lineage(self._sources[residuals[-1]], self._producers)
        if next(node for node in steps if node.op_type not in RESHAPING).op_type != "Add":
            return None
        return self._part(residuals[-1], NEXT_WORD, self._layers.keys())

    def _part(
        self, layer: str, output: str, cut: Collection[str]
    ) -> Callable[[Floats], Floats] | None:
        """From `layer` to `output`, with the other layers that are `cut` held at 0. None if there
        is an attention in between, because layers were left out of the export."""
        graph, given = self._proto.graph, {self._sources[name]: name for name in cut}
        nodes = [node for node in graph.node if not given.keys() & set(node.output)]
        needed = needed_for(onnx.GraphProto(node=nodes), [output])
        nodes = [node for node in nodes if needed.intersection(node.output)]
        given = {tensor: name for tensor, name in given.items() if tensor in needed}
        if layer not in given.values() or any(node.op_type == "Softmax" for node in nodes):
            return None
        inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in given]
        part = helper.make_graph(
            nodes,
            "part",
            [*inputs, *(each for each in graph.input if each.name in needed)],
            [onnx.ValueInfoProto(name=output)],
            [weight for weight in graph.initializer if weight.name in needed],
        )
        versions = {"ir_version": self._proto.ir_version, "opset_imports": self._proto.opset_import}
        session = Session(helper.make_model(part, **versions).SerializeToString())
        tokenizer, length = self._model.tokenizer, self._model.min_head_length
        positions = len(tokenizer.prefix) + length + len(tokenizer.suffix)

        def run(values: Floats) -> Floats:
            ids = {INPUT: np.ones((len(values), length), np.int64)} if INPUT in needed else {}
            layers = {
                tensor: np.zeros((len(values), positions, self._layers[name].units), np.float32)
                for tensor, name in given.items()
            }
            layers[self._sources[layer]] += values[:, None]
            return session({**ids, **layers})[output]

        return run
