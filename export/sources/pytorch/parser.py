"""A trained benepar parser as the int8 ONNX files of the built-in parser."""

from pathlib import Path

import onnx
import torch
from benepar.parse_chart import ChartParser
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxscript.optimizer import optimize

from ....common.scratch import scratch_folder
from .tracer import trace


class SpanScorer(torch.nn.Module):
    """One sentence's chart: how much better each span is with its best label than with none."""

    def __init__(self, parser: ChartParser) -> None:
        super().__init__()
        self.parser = parser

    def forward(self, subwords: torch.Tensor, word_ends: torch.Tensor) -> torch.Tensor:
        """`word_ends` [words + 2] indexes `subwords` [1, n]: [CLS], each word's last, [SEP].

        Returns [words, words], by a span's first and last word.
        """
        parser, bert = self.parser, self.parser.pretrained_model
        encoded = bert.encoder(bert.embeddings(subwords, torch.zeros_like(subwords)))[0]
        words = parser.project_pretrained(encoded.index_select(1, word_ends))
        words = parser.encoder(parser.add_timing(words))[0]
        words = torch.cat([words[:, 0::2], words[:, 1::2]], -1)
        half = parser.d_model // 2
        fenceposts = torch.cat([words[:-1, :half], words[1:, half:]], -1)
        # The first layer is linear, so it can run on n fenceposts before they make n² spans.
        first, rest = parser.f_label[0], parser.f_label[1:]
        projected = fenceposts @ first.weight.T
        return rest(projected[None, 1:] - projected[:-1, None] + first.bias).amax(-1)


def export_parser(parser: ChartParser, directory: Path) -> None:
    """Write `parser.onnx` and `tokenizer.json`."""
    examples = {"subwords": torch.ones((1, 9), dtype=torch.int64), "word_ends": torch.arange(7)}
    graph = trace(SpanScorer(parser), examples, ["scores"])
    directory.mkdir(parents=True, exist_ok=True)
    with scratch_folder() as scratch:
        plain = scratch / "plain.onnx"
        # Weights must be constants of their products, with no Transpose between, to be quantised.
        onnx.save(optimize(graph, input_size_limit=2**20, output_size_limit=2**20), plain)
        # Seven-bit weights: processors without VNNI overflow on products of eight-bit ones.
        quantize_dynamic(
            plain,
            directory / "parser.onnx",
            op_types_to_quantize=["MatMul", "Gather"],
            per_channel=True,
            reduce_range=True,
            weight_type=QuantType.QInt8,
        )
    parser.retokenizer.tokenizer.backend_tokenizer.save(str(directory / "tokenizer.json"), False)
