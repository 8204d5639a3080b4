"""A checkpoint as a source."""

from functools import partial

import torch

from ..models.checkpoint import Checkpoint
from ..serving.graphs.editing import rename_tensors
from ..serving.model import INPUT
from ..serving.session import Arrays
from ..text.tokenizers import Integers
from .source import Source
from .tracing import trace

LOGITS = "logits"


class Hooked(torch.nn.Module):
    """Returns what the `layers` of a module give, in the order they ran, and then its logits."""

    def __init__(self, module: torch.nn.Module, layers: dict[str, torch.nn.Module]) -> None:
        super().__init__()
        self.module = module
        self.layers = layers

    def forward(self, tokens: torch.Tensor) -> dict[str, torch.Tensor]:
        outputs: dict[str, torch.Tensor] = {}

        def keep(name: str, _module: object, _inputs: object, output: torch.Tensor) -> None:
            outputs[name] = (
                output.clone()
            )  # two layers may end in one tensor, and each needs a name

        hooks = [
            layer.register_forward_hook(partial(keep, name)) for name, layer in self.layers.items()
        ]
        try:
            outputs[LOGITS] = self.module(tokens)
        finally:
            for hook in hooks:
                hook.remove()
        return outputs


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
