"""Training a small parser to score spans as a large one does, on text that has no trees."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from benepar.parse_chart import ChartParser
from torch.nn.functional import binary_cross_entropy_with_logits

from ...common.arrays import Floats
from ...common.threads import cores, map_ahead
from ..training_loop import batches_of_like_length, fit
from .network import LONGEST_TRAINING_SENTENCE, build_parser, f1_on, input_of, optimizer_for
from .treebank import Example

ENCODER_LAYERS = 2
EXTRA_SENTENCES_PER_EPOCH = 30_000
BATCH_SIZE = 32
TEMPERATURE = 2  # softens the teacher's scores. Scaling them alike changes no tree

Words = list[str]
Scored = tuple[Words, Floats]  # by the teacher


def distil_parser(
    teacher: Callable[[Words], Floats],
    sentences: Sequence[Words],
    extra: Sequence[Words],
    dev: Sequence[Example],
    *,
    encoder: str,
    directory: Path,
    epochs: int,
    bfloat16: bool = False,
    seed: int = 0,
) -> tuple[ChartParser, list[float]]:
    """Train on all `sentences` and, each epoch, a fresh sample of the `extra` ones.

    `teacher` scores a sentence's spans of two or more words, in order of start and then of end.
    Returns a parser that has one label, and each epoch's F1 on `dev`.
    """
    sentences, extra = (
        [words for words in part if 2 <= len(words) <= LONGEST_TRAINING_SENTENCE]
        for part in (sentences, extra)
    )
    torch.manual_seed(seed)
    parser = build_parser(encoder, ENCODER_LAYERS, {"": 0, "X": 1})

    def with_scores(some: Sequence[Words]) -> list[Scored]:
        return list(zip(some, map_ahead(teacher, some, cores(), spare=64), strict=True))

    every_epoch = with_scores(sentences)

    def batches(rng: np.random.Generator) -> list[list[Scored]]:
        sample = rng.permutation(len(extra))[:EXTRA_SENTENCES_PER_EPOCH]
        pool = every_epoch + with_scores([extra[index] for index in sample])
        lengths = np.array([len(words) for words, _ in pool])
        plan = batches_of_like_length(lengths, BATCH_SIZE, rng)
        return [[pool[index] for index in batch] for batch in plan]

    def loss(some: list[Scored]) -> torch.Tensor:
        parser.eval()  # it sees most sentences once, and so needs no dropout
        batch = parser.pad_encoded([parser.encode(input_of(words)) for words, _ in some])
        with torch.autocast("cpu", enabled=bfloat16):
            scores = parser(batch)[0][..., 1].float()  # [batch, first word, last word]
        lengths = torch.tensor([len(words) for words, _ in some])
        inside = torch.arange(scores.shape[2]) < lengths[:, None, None]
        found = scores[inside.expand_as(scores).triu(1)]
        wanted = torch.from_numpy(np.concatenate([chart for _, chart in some])) / TEMPERATURE
        total = binary_cross_entropy_with_logits(found, wanted.sigmoid(), reduction="sum")
        return total / lengths.sum()

    scores = fit(
        parser,
        optimizer_for(parser, encoder_rate=5e-4, rate=2e-3),
        batches=batches,
        loss=loss,
        validate=partial(f1_on, dev, parser),
        recipe={
            "encoder": encoder,
            "sentences": len(sentences),
            "extra": len(extra),
            "bfloat16": bfloat16,
        },
        directory=directory,
        epochs=epochs,
        patience=epochs,
        seed=seed,
    )
    return parser, scores
