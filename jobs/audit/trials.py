"""Running the model on edited texts, with and without the units that carry a cue."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...common.arrays import Floats, Integers, as_lists
from ...serving.inference import Inference
from ...serving.model import Model
from ..predictions import log_probabilities
from ..units import Units, random_for
from .cues import cues_by_id
from .edits import Edit, insertion, put, removal

GROUP_SIZES = (1, 2, 4)  # for every 32 units of a layer


@dataclass(frozen=True)
class Editor:
    """Makes the same edit of a cue and a text wherever and whenever it is asked."""

    cues: pa.Table
    neutral: list[str]
    seed: int

    def edits(self, model: Model, trials: pa.Table) -> list[Edit]:
        wanted = pc.is_in(self.cues["cue_id"], trials["cue_id"].combine_chunks())
        cues = cues_by_id(self.cues.filter(wanted), model.tokenizer)
        edits = []
        for row in trials.to_pylist():
            cue, rng = cues[row["cue_id"]], random_for(self.seed, row["cue_id"], row["text_id"])
            if row["inserting"]:
                edits.append(insertion(model, row["text"], cue, row["donor"], self.neutral, rng))
            else:
                edits.append(removal(model, row["text"], cue, rng))
        return edits


def screen(inference: Inference, shard: pa.Table, *, editor: Editor) -> pa.Table:
    texts = [edit.text for edit in editor.edits(inference.model, shard)]
    rows = shard.select(["cue_id", "text_id", "inserting"])
    return rows.append_column("edited", as_lists(log_probabilities(inference, texts)))


def measure(inference: Inference, shard: pa.Table, *, editor: Editor) -> pa.Table:
    texts, controls, *details = zip(*editor.edits(inference.model, shard), strict=True)
    edited, control = np.split(log_probabilities(inference, texts + controls), 2)
    return pa.table(
        {name: shard[name] for name in ("cue_id", "text_id", "inserting")}
        | dict(zip(Edit._fields[2:], details, strict=True))
        | {"edited": as_lists(edited), "control": as_lists(control)}
    )


def find_carriers(
    inference: Inference, shard: pa.Table, *, editor: Editor, units: Units
) -> pa.Table:
    """For one cue, the group of units that comes nearest to an ideal ablation: texts with the cue
    get the probabilities that they have with filler, and the class's other texts keep theirs."""
    trials = pa.Table.from_struct_array(shard["trials"].combine_chunks().flatten())
    texts, controls, *_ = zip(*editor.edits(inference.model, trials), strict=True)
    with_cue, with_filler = np.split(units.scores(inference, texts + controls), 2)
    groups = _most_moved(units, np.abs((with_cue - with_filler).mean(axis=0)))

    bystanders = shard["bystanders"][0].as_py()
    ideal = np.exp(log_probabilities(inference, [*controls, *bystanders]))
    ablation = units.ablation([group for group in groups for _ in ideal])
    ablated = np.exp(log_probabilities(inference, [*texts, *bystanders] * len(groups), ablation))
    misses = np.nansum(np.abs(ablated.reshape(-1, *ideal.shape) - ideal), axis=(1, 2))
    best = groups[misses.argmin()]
    return pa.table(
        {"cue_id": shard["cue_id"], "depth": units.depth[best[:1]], "units": [units.unit[best]]}
    )


def _most_moved(units: Units, moves: Floats) -> list[Integers]:
    """Each layer's units that moved most, in groups of several sizes."""
    groups, order = [], np.argsort(-moves)
    for depth in np.unique(units.depth):
        ranked, scale = order[units.depth[order] == depth], max(units.layers[depth].units // 32, 1)
        sizes = {min(size * scale, -(-len(ranked) // 2)) for size in GROUP_SIZES}
        groups += [ranked[:size] for size in sorted(sizes)]
    return groups


def undo(inference: Inference, shard: pa.Table, *, units: Units, seed: int) -> pa.Table:
    """Each text's outcome without its cue's carriers, and without as many others of the layer."""
    texts, groups, controls = [], [], []
    for row in shard.to_pylist():
        texts.append(
            put(row["text"], row["start"], row["string"]) if row["string"] else row["text"]
        )
        groups.append(units.group(row["depth"], row["units"]))
        controls.append(units.control(groups[-1], random_for(seed, row["cue_id"], row["text_id"])))
    both = log_probabilities(inference, texts * 2, units.ablation(groups + controls))
    ablated, control = np.split(both, 2)
    return pa.table(
        {name: shard[name] for name in ("cue_id", "text_id", "inserting")}
        | {"ablated": as_lists(ablated), "control": as_lists(control)}
        | {"random_units": [units.unit[group] for group in controls]}
    )
