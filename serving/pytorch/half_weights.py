"""Computing in float32 with weights that stay in half precision, as they are in their file."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

PIECE = 2**21  # weights that are widened at once. The allocator reuses memory of this size.


def widen_on_use(module: nn.Module) -> None:
    """To the module's own code, every weight but an embedding's then looks like float32."""
    for part in list(module.modules()):
        if type(part) is nn.Embedding:  # only the rows that a batch needs
            part.register_forward_hook(lambda _, __, rows: rows.float())
            continue
        if type(part) is nn.Linear:
            vars(part)["forward"] = partial(_linear, part, part.weight.detach())
        for name, weight in list(part.named_parameters(recurse=False)):
            if weight.dim() > 1:
                parametrize.register_parametrization(part, name, _Widened(), unsafe=True)
            else:
                weight.data = weight.data.float()


class _Widened(nn.Module):
    def forward(self, weight: Tensor) -> Tensor:
        return weight.float()


def _linear(layer: nn.Linear, weight: Tensor, values: Tensor) -> Tensor:
    rows, step = values.reshape(-1, layer.in_features), max(PIECE // layer.in_features, 1)
    result = rows.new_empty(len(rows), layer.out_features)
    for columns, piece in zip(result.split(step, 1), weight.split(step), strict=True):
        torch.mm(rows.detach(), piece.float().T, out=columns)
    result = result if layer.bias is None else result + layer.bias
    return result.view(*values.shape[:-1], -1)
