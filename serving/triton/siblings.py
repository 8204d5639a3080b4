"""The derived graphs that stand beside a model in a Triton repository, and their names."""

from ..graphs import Graph, positions_of
from ..graphs.ablation import ablatable
from ..graphs.next_words import WORD_LOGITS, WORD_SCORES
from ..graphs.recurrence import LAST_STATE
from ..graphs.steps import Stepping
from ..model import LOGITS, LOSS, NEXT_WORD, Model

MOST_DEPTHS = 4  # each sibling holds its own weights


def siblings(model: Model, name: str) -> dict[str, Graph]:
    """Those for ablation, traces and diagnostics. Then the default layers, cut off at up to four
    depths, whole and narrow, the cheapest first."""
    layers = tuple(layer.name for layer in model.select_layers(None))
    ends = sorted({-(-len(layers) * part // MOST_DEPTHS) for part in range(1, MOST_DEPTHS + 1)})
    task = tuple(output for output in model.task_outputs if output in (LOGITS, LOSS))
    special = {f"{name}.ablating": Graph(task, ablating=True)} if task and ablatable(model) else {}
    special[f"{name}.positions"] = Graph(tuple(positions_of(each.name) for each in model.layers))
    special |= _stepping(model, name) if model.cell else _scoring(model, name)
    return special | {
        f"{name}.first{end}{'.narrow' * narrow}": Graph(layers[:end], narrow)
        for end in ends
        for narrow in (True, False)
    }


def _scoring(model: Model, name: str) -> dict[str, Graph]:
    scores = WORD_SCORES if NEXT_WORD in model.task_outputs else ()
    return {f"{name}.{score}": Graph((score,)) for score in scores}


def _stepping(model: Model, name: str) -> dict[str, Graph]:
    """For a language model, a lean one from each layer up. Then one that takes and gives all."""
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
