"""Adding a Hugging Face causal model's next-token logits to its traced graph."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
import torch

from ....common.progress import note
from ....serving.graphs.rewriter import Rewriter
from ....serving.model import NEXT_WORD
from ....serving.pytorch.pretrained import CAUSAL_MODELS
from ....serving.session import Arrays
from ..source import Source
from .hooks import evaluating
from .start_token import start_tokens

FINAL = "unitgloss.final"  # a temporary layer: the last hidden state


def predicts_words(model: Any) -> bool:
    """Whether the model is causal, and its logits are linear in its last hidden state."""
    if type(model).__name__ not in CAUSAL_MODELS:
        return False
    head, ids = model.get_output_embeddings(), torch.tensor([[3, 4, 5], [3, 4, 6]])
    with torch.no_grad(), evaluating(model):
        logits, hidden = model(ids).logits, model.base_model(ids)[0]
        linear = isinstance(head, torch.nn.Linear) and head.in_features == hidden.shape[-1]
        if not (linear and torch.allclose(head(hidden), logits, atol=1e-4)):
            note(
                "This model's read-out is more than one linear layer. "
                "To score it, export it with --runtime torch."
            )
        elif not torch.allclose(logits[0, :-1], logits[1, :-1], atol=1e-3):
            note("This model cannot be scored: it looks at later tokens.")
        else:
            return True
    return False


def with_next_word(source: Source, model: Any) -> Source:
    """The source with the output NEXT_WORD in place of the layer FINAL."""
    tokenizer, head = source.feed.tokenizer, model.get_output_embeddings()
    graph = Rewriter(source.graph, "causal")
    graph.keep(*graph.old)
    stored = {weight.name for weight in source.graph.graph.initializer}
    tied = {name for name, each in model.base_model.named_parameters() if each is head.weight}
    weight = min(tied & stored) if tied & stored else head.weight.detach().numpy()
    bias = np.zeros(head.out_features) if head.bias is None else head.bias.detach().numpy()
    [top] = source.layers[FINAL]
    if tokenizer.suffix:
        top = graph.op("Slice", top, [0], [-len(tokenizer.suffix)], [1])
    last = graph.op("Gather", top, -1, axis=1)
    graph.op("Gemm", last, weight, bias, transB=1, output=NEXT_WORD)
    source.graph.graph.output.append(onnx.ValueInfoProto(name=NEXT_WORD))

    def reference(inputs: Arrays, wanted: Collection[str]) -> Arrays:
        if NEXT_WORD not in wanted:
            return source.reference(inputs, wanted)
        ids = torch.from_numpy(source.feed(inputs)["input_ids"])
        with torch.no_grad(), evaluating(model):
            return {NEXT_WORD: model(ids).logits[:, -1 - len(tokenizer.suffix)].numpy()}

    return replace(
        source,
        layers={name: tensors for name, tensors in source.layers.items() if name != FINAL},
        reference=reference,
        origin=source.origin | {"start": start_tokens(model.config, tokenizer)},
    )
