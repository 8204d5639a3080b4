"""The derived graphs that stand beside a model in a Triton repository, and their names."""

from ..graphs import Graph
from ..model import Model

MOST_DEPTHS = 4  # each sibling holds its own weights


def siblings(model: Model, name: str) -> dict[str, Graph]:
    """The default layers, cut off at up to four depths, whole and narrow. Cheapest first."""
    layers = tuple(layer.name for layer in model.select_layers(None))
    ends = sorted({-(-len(layers) * part // MOST_DEPTHS) for part in range(1, MOST_DEPTHS + 1)})
    return {
        f"{name}.first{end}{'.narrow' * narrow}": Graph(layers[:end], narrow)
        for end in ends
        for narrow in (True, False)
    }
