"""A checkpoint as a source."""

import torch

from ..models.checkpoint import Checkpoint
from ..serving.graphs.editing import rename_tensors
from ..serving.model import INPUT, LOGITS
from ..serving.session import Arrays
from ..text.tokenizers import Integers
from .from_torch import Hooked
from .source import Source
from .tracing import trace


def checkpoint_source(checkpoint: Checkpoint) -> Source:
    module = checkpoint.module
    hooked = Hooked(module, module.convolutions() | module.blocks()).eval()

    @torch.inference_mode()
    def reference(tokens: Integers, names: tuple[str, ...]) -> Arrays:
        outputs = hooked(torch.from_numpy(tokens))
        return {name: outputs[name].numpy() for name in names}

    example = torch.ones((2, 100), dtype=torch.int64)
    tensors = {name: f"{name}.positions" for name in hooked(example) if name != LOGITS}
    graph = trace(hooked, {INPUT: example}, [*tensors.values(), LOGITS])
    rename_tensors(graph.graph, {f"module.{name}": name for name in module.state_dict()})
    del graph.graph.output[:-1]
    return Source(
        graph=graph,
        tensors=tensors,
        reference=reference,
        default_layers=tuple(module.blocks()),
        tokenizer=checkpoint.tokenizer,
        max_length=checkpoint.max_length,
        classes=tuple(checkpoint.classes),
        origin=checkpoint.origin,
    )
