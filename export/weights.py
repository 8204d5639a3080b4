"""Finding weights that are not numbers, as a training run that diverged leaves behind."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

if TYPE_CHECKING:
    from torch.nn import Module


def broken_weight(weights: Iterable[tuple[str, NDArray[Any]]]) -> str | None:
    """A sentence that names the first weight with a NaN or +inf in it. Masks may hold -inf."""
    for name, values in weights:
        if values.dtype.kind != "f" or not values.ndim:
            continue
        for kind, test in (("NaN", np.isnan), ("infinite", np.isposinf)):
            if (found := test(values)).any():
                first = ", ".join(map(str, np.unravel_index(found.argmax(), found.shape)))
                count = f"{found.sum():,} of its {found.size:,} values"
                return f"The weight {name} is {kind} in {count}, first at [{first}]."
    return None


def broken_parameter(module: "Module") -> str | None:
    """Only a parameter whose sum is not finite is copied and searched."""
    weights = ((name, weight.detach()) for name, weight in module.named_parameters())
    return broken_weight(
        (name, weight.float().numpy()) for name, weight in weights if not weight.sum().isfinite()
    )


def broken_initializer(graph: onnx.ModelProto) -> str | None:
    weights = graph.graph.initializer
    return broken_weight((weight.name, numpy_helper.to_array(weight)) for weight in weights)
