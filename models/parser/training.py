"""Training a parser on a treebank."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from benepar.decode_chart import ChartDecoder
from benepar.parse_chart import ChartParser
from torch.nn.functional import cross_entropy

from ..training_loop import batches_of_like_length, fit
from .network import LONGEST_TRAINING_SENTENCE, build_parser, f1_on, optimizer_for
from .treebank import Example

ENCODER_LAYERS = 8
EXTRA_TREES_PER_EPOCH = 2000
BATCH_SIZE = 16
EMPTY_LABEL_WEIGHT = 0.4  # nearly all spans are not constituents


def train_parser(
    trees: Sequence[Example],
    extra: Sequence[Example],
    dev: Sequence[Example],
    *,
    encoder: str,
    directory: Path,
    epochs: int,
    bfloat16: bool = False,
    seed: int = 0,
) -> tuple[ChartParser, list[float]]:
    """Train on all `trees` and, each epoch, a fresh sample of the out-of-domain `extra` ones.

    Returns the parser and each epoch's F1 on `dev`.
    """
    trees, extra = (
        [example for example in part if len(example.words) <= LONGEST_TRAINING_SENTENCE]
        for part in (trees, extra)
    )
    labels = ChartDecoder.build_vocab([example.tree for example in (*trees, *extra)])
    tags = sorted({tag for example in (*trees, *extra) for _, tag in example.pos()})
    torch.manual_seed(seed)
    parser = build_parser(encoder, ENCODER_LAYERS, labels, tags)
    label_weights = torch.ones(len(parser.label_vocab))
    label_weights[0] = EMPTY_LABEL_WEIGHT

    def batches(rng: np.random.Generator) -> list[list[Example]]:
        sample = rng.permutation(len(extra))[:EXTRA_TREES_PER_EPOCH]
        pool = [*trees, *(extra[index] for index in sample)]
        lengths = np.array([len(example.words) for example in pool])
        plan = batches_of_like_length(lengths, BATCH_SIZE, rng)
        return [[pool[index] for index in batch] for batch in plan]

    def loss(examples: list[Example]) -> torch.Tensor:
        batch = parser.pad_encoded([parser.encode(example) for example in examples])
        with torch.autocast("cpu", enabled=bfloat16):
            span_scores, tag_scores = (scores.float() for scores in parser(batch))
        spans = batch["span_labels"] >= 0
        span_loss = cross_entropy(
            span_scores[spans], batch["span_labels"][spans], label_weights, reduction="sum"
        )
        tag_loss = cross_entropy(tag_scores.flatten(0, 1), batch["tag_labels"].flatten())
        return span_loss / batch["valid_token_mask"].sum() + tag_loss

    scores = fit(
        parser,
        optimizer_for(parser, encoder_rate=1e-4, rate=1.5e-3),
        batches=batches,
        loss=loss,
        validate=partial(f1_on, dev, parser),
        recipe={"encoder": encoder, "trees": len(trees), "extra": len(extra), "bfloat16": bfloat16},
        directory=directory,
        epochs=epochs,
        patience=epochs,
        seed=seed,
    )
    return parser, scores
