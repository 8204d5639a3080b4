"""A trained benepar parser as the int8 ONNX files of the built-in parser.

A sentence is short, so each node's overhead counts. The graph is therefore written out in ONNX
Runtime's fused operators: a traced one has four times the nodes.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from benepar.parse_chart import ChartParser
from numpy.typing import NDArray
from onnx import TensorProto, helper
from torch import nn

from ....serving.graphs.rewriter import Rewriter
from ....serving.model import IR_VERSION, OPSET

FUSED = "com.microsoft"  # the domain of ONNX Runtime's own operators
LARGEST_WEIGHT = 64  # seven bits: processors without VNNI overflow on products of eight-bit ones


def export_parser(parser: ChartParser, directory: Path) -> None:
    """Write `parser.onnx` and `tokenizer.json`.

    The graph takes one sentence's `subwords` [1, n], and its `word_ends`, which index them: [CLS],
    each word's last, and [SEP]. For the span of words from `starts[i]` up to `ends[i]`, `scores[i]`
    is how much better it is with its best label than with none.
    """
    graph = _Layers()
    with torch.no_grad():
        words = _encode_subwords(graph, parser.pretrained_model)
        _score_spans(graph, parser, _encode_words(graph, parser, words))
    directory.mkdir(parents=True, exist_ok=True)
    onnx.save(graph.finish(), directory / "parser.onnx")
    parser.retokenizer.tokenizer.backend_tokenizer.save(str(directory / "tokenizer.json"), False)


class _Layers(Rewriter):
    """Adds the parts of a transformer. Their tensors are [1, positions, width]."""

    def __init__(self) -> None:
        shapes: dict[str, list[int | str]] = {"subwords": [1, "n"], "word_ends": ["words"]}
        shapes |= {"starts": ["s"], "ends": ["s"]}
        inputs = [helper.make_tensor_value_info(x, TensorProto.INT64, shapes[x]) for x in shapes]
        scores = helper.make_tensor_value_info("scores", TensorProto.FLOAT, [1, "s"])
        model = helper.make_model(
            helper.make_graph([], "parser", inputs, [scores]),
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid("", OPSET), helper.make_opsetid(FUSED, 1)],
        )
        super().__init__(model, "parser")

    def linear(self, data: str, weight: torch.Tensor, bias: torch.Tensor | None = None) -> str:
        levels, scales = self._quantised(weight)
        added = "" if bias is None else bias.detach()
        return self.op("DynamicQuantizeMatMul", data, levels, scales, "", added, domain=FUSED)

    def attention(self, data: str, weight: torch.Tensor, bias: torch.Tensor, heads: int) -> str:
        """The rows of `weight` give each head's queries, then the keys, then the values."""
        outputs = [f"{data}.{part}" for part in ("levels", "scale", "zero")]
        self.keep(helper.make_node("DynamicQuantizeLinear", [data], outputs))
        (inputs, scale, zero), (levels, scales) = outputs, self._quantised(weight)
        operands = (inputs, levels, bias.detach(), scale, scales, "", zero)
        return self.op("QAttention", *operands, num_heads=heads, domain=FUSED)

    def norm(self, layer: nn.LayerNorm, data: str, residual: str | None = None) -> str:
        data = data if residual is None else self.op("Add", data, residual)
        gain, shift = layer.weight.detach(), layer.bias.detach()
        return self.op("LayerNormalization", data, gain, shift, epsilon=layer.eps)

    def embedding(self, table: torch.Tensor, ids: str) -> str:
        """The table is stored in eight bits."""
        values = table.detach().numpy()
        scale = np.ptp(values) / 255
        zero = np.round(-values.min() / scale)
        levels = np.round(values / scale + zero).clip(0, 255).astype(np.uint8)
        rows = self.op("Gather", self._bytes(levels), ids)
        return self.op("DequantizeLinear", rows, scale, self._bytes(zero.astype(np.uint8)))

    def first_rows(self, table: torch.Tensor, like: str, axis: int) -> str:
        """As many rows of the table as `like` is long on that axis."""
        count = self.op("Shape", like, start=axis, end=axis + 1)
        return self.op("Slice", table.detach()[None], [0], count, [1])

    def _quantised(self, weight: torch.Tensor) -> tuple[str, NDArray[Any]]:
        """A weight [outputs, inputs] as int8 [inputs, outputs], and each output's scale."""
        values = weight.detach().numpy().T
        scales = np.abs(values).max(axis=0).clip(1e-20) / LARGEST_WEIGHT
        return self._bytes(np.round(values / scales).astype(np.int8)), scales

    def _bytes(self, values: NDArray[Any]) -> str:
        name = self._name()
        self.model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(values), name))
        return name


def _encode_subwords(graph: _Layers, bert: Any) -> str:
    """The pretrained encoder's output at each word's last subword."""
    tables = bert.embeddings
    places = tables.position_embeddings.weight + tables.token_type_embeddings.weight[0]
    embedded = graph.embedding(tables.word_embeddings.weight, "subwords")
    data = graph.norm(tables.LayerNorm, embedded, graph.first_rows(places, "subwords", 1))
    for layer in bert.encoder.layer:
        own, merge = layer.attention.self, layer.attention.output
        parts = (own.query, own.key, own.value)
        weight, bias = torch.cat([x.weight for x in parts]), torch.cat([x.bias for x in parts])
        seen = graph.attention(data, weight, bias, own.num_attention_heads)
        if layer is bert.encoder.layer[-1]:  # nothing reads the other subwords any more
            data, seen = (graph.op("Gather", x, "word_ends", axis=1) for x in (data, seen))
        data = graph.norm(merge.LayerNorm, graph.linear(seen, *merge.dense.parameters()), data)
        hidden = graph.linear(data, *layer.intermediate.dense.parameters())
        change = graph.linear(
            graph.op("Gelu", hidden, domain=FUSED), *layer.output.dense.parameters()
        )
        data = graph.norm(layer.output.LayerNorm, change, data)
    return data


def _encode_words(graph: _Layers, parser: ChartParser, words: str) -> str:
    """benepar's layers. They keep content and position apart, so each pair of their weights is
    one block-diagonal matrix."""
    content = graph.linear(words, parser.project_pretrained.weight)
    timing = graph.first_rows(parser.add_timing.timing_table, "word_ends", 0)
    data = graph.norm(parser.add_timing.norm, graph.op("Concat", content, timing, axis=2))
    for layer in parser.encoder.layers:
        own = layer.self_attn
        heads, width = len(own.w_qkv_c), parser.d_model
        # In each head's query, key and value, the first half is content and the second position.
        weight = torch.block_diag(
            *(x.permute(2, 0, 3, 1).flatten(0, 2) for x in (own.w_qkv_c, own.w_qkv_p))
        )
        weight = weight.view(2, 3 * heads, -1, width).transpose(0, 1).reshape(-1, width)
        merge = torch.block_diag(own.w_o_c.flatten(0, 1), own.w_o_p.flatten(0, 1))
        merge = merge.view(2, heads, -1, width).transpose(0, 1).reshape(-1, width).T
        seen = graph.attention(data, weight, torch.zeros(len(weight)), heads)
        data = graph.norm(layer.norm_attn, graph.linear(seen, merge), data)
        hidden = graph.op("Relu", graph.linear(data, *_joined(layer.linear1)))
        data = graph.norm(layer.norm_ff, graph.linear(hidden, *_joined(layer.linear2)), data)
    return data


def _joined(layer: Any) -> tuple[torch.Tensor, torch.Tensor]:
    parts = (layer.linear_c, layer.linear_p)
    return torch.block_diag(*(x.weight for x in parts)), torch.cat([x.bias for x in parts])


def _score_spans(graph: _Layers, parser: ChartParser, words: str) -> None:
    """A span is the difference of two fenceposts. Each of those has the even features of the word
    before it and the odd ones of the word after."""
    op, (first, norm, _, labels) = graph.op, parser.f_label
    # The first layer is linear, so it can run on n fenceposts before they make n² spans.
    before, after = op("Slice", words, [0], [-1], [1]), op("Slice", words, [1], [2**31], [1])
    features = op("Concat", before, after, axis=2)
    width = parser.d_model
    chosen = np.r_[0:width:2, width + 1 : 2 * width : 2]
    posts = graph.linear(op("Gather", features, chosen, axis=2), first.weight)
    ends = op("Gather", op("Add", posts, first.bias.detach()), "ends", axis=1)
    hidden = op("Relu", graph.norm(norm, op("Sub", ends, op("Gather", posts, "starts", axis=1))))
    op("ReduceMax", graph.linear(hidden, *labels.parameters()), [2], keepdims=0, output="scores")
