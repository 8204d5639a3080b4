"""A language model's scores for chosen words, after every token."""

import onnx
from onnx import TensorProto, helper

from ..model import NEXT_WORD
from .rewriter import Rewriter

# All are [batch, length, k]. Position p is for what follows token p. NO_WORD scores 0.
# Special tokens that the graph puts before a text have positions too, which add to the length.
WORDS, NO_WORD = "words", -1
WORD_LOGITS, WORD_LOG_PROBABILITIES = "word_logits", "word_log_probabilities"
WORD_SCORES = (WORD_LOGITS, WORD_LOG_PROBABILITIES)


def score_words(model: onnx.ModelProto) -> None:
    """Add the input WORDS and both outputs. NEXT_WORD must be Gemm(Gather(top, -1), weight, bias).

    Only positions with a word are computed, and only log-probabilities need the whole vocabulary.
    """
    graph = Rewriter(model, "words")
    op = graph.op
    graph.keep(*graph.old)
    last, weight, bias = graph.producers[NEXT_WORD].input
    top = graph.producers[last].input[0]

    places = op("Transpose", op("NonZero", op("Add", op("ReduceMax", WORDS, [2], keepdims=0), 1)))
    states, words = op("GatherND", top, places), op("GatherND", WORDS, places)
    products = op("MatMul", op("Gather", weight, words), op("Unsqueeze", states, [2]))
    logits = op("Add", op("Squeeze", products, [2]), op("Gather", bias, words))
    every = op("LogSoftmax", op("Gemm", states, weight, bias, transB=1))
    scores = (logits, op("GatherElements", every, words, axis=1))

    zeros = op("ConstantOfShape", op("Shape", WORDS))
    for name, values in zip(WORD_SCORES, scores, strict=True):
        given = op("Where", op("Less", words, 0), 0.0, values)
        op("ScatterND", zeros, places, given, output=name)
    shape = ["batch", "length", "k"]
    model.graph.input.append(helper.make_tensor_value_info(WORDS, TensorProto.INT64, shape))
    model.graph.output.extend(
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in WORD_SCORES
    )
