"""The derived graphs that stand beside a model in a Triton repository, and their names."""

from ..graphs import Graph, positions_of
from ..graphs.ablating import ablatable
from ..model import LOGITS, LOSS, Model

MOST_DEPTHS = 4  # each sibling holds its own weights


def siblings(model: Model, name: str) -> dict[str, Graph]:
    """One for ablation and one for traces. Then the default layers, cut off at up to four depths,
    whole and narrow, the cheapest first."""
    layers = tuple(layer.name for layer in model.select_layers(None))
    ends = sorted({-(-len(layers) * part // MOST_DEPTHS) for part in range(1, MOST_DEPTHS + 1)})
    task = tuple(output for output in model.task_outputs if output in (LOGITS, LOSS))
    special = {f"{name}.ablating": Graph(task, ablating=True)} if task and ablatable(model) else {}
    special[f"{name}.positions"] = Graph(tuple(positions_of(each.name) for each in model.layers))
    return special | {
        f"{name}.first{end}{'.narrow' * narrow}": Graph(layers[:end], narrow)
        for end in ends
        for narrow in (True, False)
    }
