"""Training a small recurrent network to give the value of an arithmetic expression."""

from pathlib import Path
from typing import Annotated, Any, Unpack

import numpy as np
import torch

from ...common.option_types import INT32, Folder, Range
from ...common.options import checked
from ...common.training_flags import ArithmeticFlags, Cell, TrainingSeed
from ...text.arithmetic import TOKENS, TRAINING_LANGUAGES, expressions, value_of
from ...text.sentences import UNKNOWN
from ...text.tokenizers.words import word_tokenizer
from ..checkpoint import Checkpoint
from ..training import require_trainable
from ..training_loop import fit
from .network import RecurrentNetwork

IDS = {token: index for index, token in enumerate([UNKNOWN, *TOKENS])}
EMBEDDING = 2
MAX_LENGTH = 128
VALIDATION = 1 / 3  # validation expressions, as a share of the training ones
PASSES = 10  # over the data in each epoch, since one pass takes under a second
# Scales the read-out. States lie within ±1, so its weights would take long to grow to the size of
# the values.
GAIN = 10


@checked
def train_arithmetic(
    out: Folder,
    *,
    cell: Cell = "gru",
    examples: Annotated[int, Range(3, INT32)] = 3000,
    seed: TrainingSeed = 0,
    **options: Unpack[ArithmeticFlags],
) -> dict[str, Any]:
    """Train a network to evaluate expressions, write its checkpoint, and return the record.

    Args:
        out: The checkpoint's folder. Unfinished training there resumes.
        cell: The kind of recurrent layer.
        examples: Expressions of each of the languages L1, L2, L4, L5 and L7.
        seed: For the first weights and the order of the batches.
    """
    units, epochs = options["units"], options["epochs"]
    batch_size, learning_rate = options["batch_size"], options["learning_rate"]
    require_trainable(out, "cpu")
    training = [_examples(each, examples, "training") for each in TRAINING_LANGUAGES]
    held = round(VALIDATION * examples)
    held_out = [_examples(each, held, "validation") for each in TRAINING_LANGUAGES]
    error_of_zero = float(torch.cat([rows[:, -1] for rows in held_out]).square().float().mean())

    arguments: dict[str, Any] = {"cell": cell, "vocabulary": len(IDS), "embedding": EMBEDDING}
    arguments |= {"units": units, "outputs": 1}
    torch.manual_seed(seed)
    module = RecurrentNetwork(**arguments)

    def batches(rng: np.random.Generator) -> list[torch.Tensor]:
        plan = []
        for _ in range(PASSES):
            shuffled = (rows[rng.permutation(examples)] for rows in training)
            cut = [batch for rows in shuffled for batch in rows.split(batch_size)]
            plan += [cut[index] for index in rng.permutation(len(cut))]
        return plan

    def error(rows: torch.Tensor) -> torch.Tensor:
        values: torch.Tensor = GAIN * module(rows[:, :-1])[:, -1, 0]
        return (values - rows[:, -1]).square().mean()

    recipe = {"examples": examples, "batch_size": batch_size, "learning_rate": learning_rate}
    scores = fit(
        module,
        torch.optim.Adam(module.parameters(), learning_rate, fused=True),
        batches=batches,
        loss=error,
        validate=lambda: 1 - float(np.mean([error(rows) for rows in held_out])) / error_of_zero,
        recipe=recipe | arguments,
        directory=Path(out),
        epochs=epochs,
        patience=epochs,
        seed=seed,
        describe=lambda score: f"error {(1 - score) * error_of_zero:.2f}",
    )
    module.readout.data *= GAIN
    module.bias.data *= GAIN
    record = {**recipe, "epochs": epochs, "seed": seed}
    record["validation_error"] = (1 - max(scores)) * error_of_zero
    origin = {"architecture": "recurrent", "arguments": arguments, "training": record}
    Checkpoint(module, word_tokenizer(IDS), MAX_LENGTH, [], origin).save(Path(out))
    return record


def _examples(language: str, count: int, purpose: str) -> torch.Tensor:
    """A row for each expression: its ids, and then its value. Every seed gets the same."""
    drawn = expressions(language, count, purpose)
    return torch.tensor([[*(IDS[token] for token in each), value_of(each)] for each in drawn])
