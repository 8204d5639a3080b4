"""A checkpoint as a source."""

import numpy as np
import torch

from ..models.checkpoint import Checkpoint
from ..serving.graphs.editing import rename_tensors
from ..serving.model import INPUT, TARGET
from ..serving.session import Arrays
from ..text.tokenizers import Integers
from .from_torch import Hooked
from .source import Source
from .tracing import trace


def checkpoint_source(checkpoint: Checkpoint) -> Source:
    module = checkpoint.module
    hooked = Hooked(module, module.convolutions() | module.blocks()).eval()
    translates = checkpoint.target_tokenizer is not None

    @torch.inference_mode()
    def run(*inputs: Integers) -> Arrays:
        outputs = hooked(*map(torch.from_numpy, inputs))
        return {name: value.numpy() for name, value in outputs.items()}

    def reference(tokens: Integers, names: tuple[str, ...]) -> Arrays:
        # No layer reads the target, so the shortest will do.
        outputs = run(tokens, np.ones_like(tokens[:, :1])) if translates else run(tokens)
        return {name: outputs[name] for name in names}

    examples = {INPUT: torch.ones((2, 100), dtype=torch.int64)}
    if translates:
        examples[TARGET] = torch.ones((2, 90), dtype=torch.int64)
    *layers, task_output = hooked(*examples.values())
    tensors = {name: f"{name}.positions" for name in layers}
    graph = trace(hooked, examples, [*tensors.values(), task_output])
    rename_tensors(graph.graph, {f"module.{name}": name for name in module.state_dict()})
    del graph.graph.output[:-1]
    if translates:
        batch, length = graph.graph.input[1].type.tensor_type.shape.dim
        batch.dim_param, length.dim_param = "batch", "target_length"
    return Source(
        graph=graph,
        tensors=tensors,
        reference=reference,
        default_layers=tuple(module.blocks()),
        tokenizer=checkpoint.tokenizer,
        max_length=checkpoint.max_length,
        classes=tuple(checkpoint.classes),
        origin=checkpoint.origin,
        target_tokenizer=checkpoint.target_tokenizer,
        loss=run if translates else None,
    )
