"""Training ByteNet on line-aligned files."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import torch

from ...common import UserError
from ...common.arrays import Integers
from ...common.files import PathLike
from ...common.hashes import fingerprint
from ...common.option_types import Folder
from ...common.options import checked
from ...common.progress import note_left_out
from ...common.training_flags import BytenetFlags, Depth
from ...text.parallel_corpus import read_parallel
from ...text.tokenizers import CharacterTokenizer
from ..checkpoint import Checkpoint, build_module
from ..training import Padder, hold_out, require_trainable
from ..training_loop import batches_of_like_length, fit
from .network import MAX_LENGTH, PRESETS


@checked
def train_bytenet(
    source: PathLike,
    target: PathLike,
    out: Folder,
    *,
    encoder_depth: Depth | None = None,
    **options: Unpack[BytenetFlags],
) -> dict[str, Any]:
    """Train a ByteNet translator, write its checkpoint, and return the record of the training.

    Args:
        source: A file with a sentence on each line.
        target: A file with the translation of each line of `source`.
        out: The checkpoint's folder. Unfinished training there resumes.
        encoder_depth: The number of blocks in the encoder. By default, that of the preset.
    """
    preset, seed, device = PRESETS[options["preset"]], options["seed"], options["device"]
    batch_size, learning_rate = options["batch_size"], options["learning_rate"]
    require_trainable(out, device)

    pairs = _usable(read_parallel(source, target, options["encoding"]), options["limit"])
    sides = tuple(zip(*pairs, strict=True))
    reader, writer = (CharacterTokenizer(_alphabet(side)) for side in sides)
    sources, targets = reader.encode(sides[0], MAX_LENGTH), writer.encode(sides[1], MAX_LENGTH)
    training, held_out = hold_out(len(pairs), options["validation"], seed)

    arguments = {
        **preset,
        "encoder_depth": encoder_depth or preset["encoder_depth"],
        "vocabulary": reader.size,
        "target_vocabulary": writer.size,
        "stretch": math.ceil(100 * len(targets.ids) / len(sources.ids)),
    }
    origin: dict[str, Any] = {"architecture": "bytenet", "arguments": arguments}
    torch.manual_seed(seed)
    module = build_module(origin).to(device)
    pad_sources, pad_targets = Padder(sources, device), Padder(targets, device)

    def batches(chosen: Integers, rng: np.random.Generator) -> list[Integers]:
        lengths = sources.lengths[chosen] + targets.lengths[chosen]
        return [chosen[batch] for batch in batches_of_like_length(lengths, batch_size, rng)]

    def losses(batch: Integers) -> torch.Tensor:
        return module(pad_sources(batch), pad_targets(batch))

    def validate() -> float:
        """The probability given to the next character, as a geometric mean."""
        plan = batches(held_out, np.random.default_rng(seed))
        return math.exp(-torch.cat([losses(batch) for batch in plan]).mean())

    recipe = {
        "corpus": fingerprint(*chain.from_iterable(pairs)),
        "batch_size": batch_size,
        "learning_rate": learning_rate,
        "validation": options["validation"],
    }
    scores = fit(
        module,
        torch.optim.Adam(module.parameters(), learning_rate, betas=(0.9, 0.98), fused=True),
        batches=lambda rng: batches(training, rng),
        loss=lambda batch: losses(batch).mean(),
        validate=validate,
        recipe=recipe | arguments,
        directory=Path(out),
        epochs=options["epochs"],
        patience=options["patience"],
        seed=seed,
    )
    record = {**recipe, "pairs": len(training), "epochs": len(scores), "seed": seed}
    if scores:
        record["validation_likelihood"] = max(scores)
    origin["training"] = record
    Checkpoint(module.cpu(), reader, MAX_LENGTH, [], origin, writer).save(Path(out))
    return record


def _usable(pairs: Iterable[tuple[str, str]], limit: int | None) -> list[tuple[str, str]]:
    """The first `limit` distinct pairs in which both sides have a usable length."""
    kept: dict[tuple[str, str], None] = {}
    left_out: Counter[str] = Counter()
    for pair in pairs:
        if len(kept) == limit:
            break
        if not all(pair):
            left_out["with a blank side"] += 1
        elif max(map(len, pair)) > MAX_LENGTH:
            left_out[f"over {MAX_LENGTH:,} characters"] += 1
        elif pair in kept:
            left_out["repeated"] += 1
        else:
            kept[pair] = None
    note_left_out("pairs", left_out)
    if len(kept) < 2:
        raise UserError("Training needs two or more pairs. Give files with one sentence a line.")
    return list(kept)


def _alphabet(texts: Sequence[str]) -> str:
    return "".join(sorted(set(chain.from_iterable(texts))))
