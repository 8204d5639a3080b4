"""A PyTorch module whose layers are outputs."""

from functools import partial

import torch

from ..serving.model import LOGITS, LOSS


class Hooked(torch.nn.Module):
    """Returns what the `layers` of a module give, in the order they ran, and then its logits,
    or its loss for a `target`."""

    def __init__(self, module: torch.nn.Module, layers: dict[str, torch.nn.Module]) -> None:
        super().__init__()
        self.module = module
        self.layers = layers

    def forward(
        self, tokens: torch.Tensor, target: torch.Tensor | None = None
    ) -> dict[str, torch.Tensor]:
        outputs: dict[str, torch.Tensor] = {}

        def keep(name: str, _module: object, _inputs: object, output: torch.Tensor) -> None:
            outputs[name] = (
                output.clone()
            )  # two layers may end in one tensor, and each needs a name

        hooks = [
            layer.register_forward_hook(partial(keep, name)) for name, layer in self.layers.items()
        ]
        try:
            if target is None:
                outputs[LOGITS] = self.module(tokens)
            else:
                outputs[LOSS] = self.module(tokens, target)
        finally:
            for hook in hooks:
                hook.remove()
        return outputs
