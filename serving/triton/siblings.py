"""The derived graphs that stand beside a model in a Triton repository, and their names."""

from collections.abc import Collection, Sequence

from ...common import UserError
from ...common.options import comma_listed
from ..graphs import Graph, positions_of
from ..graphs.ablation import ablatable
from ..graphs.next_words import WORD_LOGITS, WORD_SCORES
from ..graphs.packed import Packed
from ..graphs.recurrence import LAST_STATE
from ..graphs.steps import Stepping
from ..model import LOGITS, LOSS, NEXT_WORD, Model

GROUPS = ("ablation", "positions", "scores", "layers")  # what `serve --graphs` chooses from
MOST_DEPTHS = 4  # each sibling holds its own weights


def chosen_groups(graphs: str | Sequence[str] | None) -> Collection[str]:
    """The groups that `--graphs` names. By default, all."""
    groups = GROUPS if graphs is None else comma_listed(graphs)
    if unknown := [name for name in groups if name not in GROUPS]:
        raise UserError(f'--graphs takes any of {", ".join(GROUPS)}, not "{unknown[0]}".')
    return groups


def siblings(model: Model, name: str, groups: Collection[str] = GROUPS) -> dict[str, Graph]:
    """All that a server may have. A client uses the first that gives what it wants, so of those
    for layers, the cheapest come first."""
    task = tuple(output for output in model.task_outputs if output in (LOGITS, LOSS))
    found: dict[str, Graph] = {}
    if "ablation" in groups and task and ablatable(model):
        found[f"{name}.ablating"] = Graph(task, ablating=True)
    positions = tuple(positions_of(each.name) for each in model.layers)
    if "ablation" in groups and model.is_causal_transformer:
        found[f"{name}.ablating"] = Graph((*positions, *WORD_SCORES), ablating=True)
    if "positions" in groups:
        found[f"{name}.positions"] = Graph(positions)
    if "scores" in groups:
        found |= _stepping(model, name) if model.cell else _scoring(model, name)
    if "layers" in groups:
        found |= _first_layers(model, name)
    return found


def suited_to(device: str, model: Model, graphs: dict[str, Graph]) -> dict[str, Graph]:
    """Those of the siblings that are worth their memory on this device."""
    layers = tuple(layer.name for layer in model.select_layers(None))
    packs = device == "cuda" and Packed(layers).spacing(model) is not None
    convolves = any(node.op_type == "Conv" for node in model.stored_graph().graph.node)

    def suits(graph: Graph) -> bool:
        if isinstance(graph, Packed):
            return packs
        if graph.narrow:  # it saves arithmetic only in a convolution
            return convolves and not packs
        # Beside packed graphs, one plain one is enough for the few texts that cannot be packed.
        return not (packs and set(graph.outputs) < set(layers))

    return {name: graph for name, graph in graphs.items() if suits(graph)}


def _first_layers(model: Model, name: str) -> dict[str, Graph]:
    """The default layers, cut off at up to MOST_DEPTHS depths."""
    layers = tuple(layer.name for layer in model.select_layers(None))
    ends = sorted({-(-len(layers) * part // MOST_DEPTHS) for part in range(1, MOST_DEPTHS + 1)})
    found: dict[str, Graph] = {}
    for end in ends:
        found[f"{name}.first{end}.packed"] = Packed(layers[:end])
        found[f"{name}.first{end}.narrow"] = Graph(layers[:end], narrow=True)
        found[f"{name}.first{end}"] = Graph(layers[:end])
    return found


def _scoring(model: Model, name: str) -> dict[str, Graph]:
    scores = WORD_SCORES if NEXT_WORD in model.task_outputs else ()
    return {f"{name}.{score}": Graph((score,)) for score in scores}


def _stepping(model: Model, name: str) -> dict[str, Graph]:
    """A recurrent network's graphs that start from a given state. For a language model, one for
    each first layer, with few outputs. Last, one with every input and output."""
    whole = (LAST_STATE, *(positions_of(layer.name) for layer in model.layers))
    if NEXT_WORD not in model.task_outputs:
        return {f"{name}.steps": Stepping(whole, edited=True)}
    hidden = [positions_of(layer.name) for layer in model.layers if layer.name.endswith(".h")]
    lean: dict[str, Graph] = {
        f"{name}.from{first}": Stepping(
            (LAST_STATE, *hidden[first:], WORD_LOGITS), first_layer=first
        )
        for first in range(len(hidden))
    }
    return lean | {f"{name}.steps": Stepping((*whole, *WORD_SCORES), edited=True)}
