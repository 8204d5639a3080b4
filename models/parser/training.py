"""A small benepar chart parser on the lower layers of a pretrained encoder."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from benepar import InputSentence
from benepar.decode_chart import ChartDecoder
from benepar.nkutil import HParams
from benepar.parse_chart import ChartParser
from torch.nn.functional import cross_entropy

from ...text.tokenizers.transformers4 import tokenizers_for_benepar
from ..training_loop import batches_of_like_length, fit
from .treebank import Example, spans_of, unlabelled_f1

ENCODER_LAYERS = 4
LONGEST_TRAINING_SENTENCE = 60  # words; the cost of a chart grows with the square
EXTRA_TREES_PER_EPOCH = 2000
BATCH_SIZE = 16
EMPTY_LABEL_WEIGHT = 0.4  # nearly all spans are not constituents


@tokenizers_for_benepar()
def build_parser(encoder: str, examples: Sequence[Example]) -> ChartParser:
    """An untrained parser for the labels and tags of `examples`, on a BERT-like `encoder`."""
    tags = sorted({tag for example in examples for _, tag in example.pos()})
    parser = ChartParser(
        tag_vocab={tag: index for index, tag in enumerate(tags)},
        label_vocab=ChartDecoder.build_vocab([example.tree for example in examples]),
        char_vocab=None,
        hparams=HParams(
            use_chars_lstm=False,
            use_pretrained=True,
            pretrained_model=encoder,
            use_encoder=True,
            num_layers=2,
            d_model=256,
            num_heads=8,
            d_kv=32,
            d_ff=1024,
            encoder_max_len=512,
            d_label_hidden=128,
            predict_tags=True,
            d_tag_hidden=128,
            tag_loss_scale=1.0,
            morpho_emb_dropout=0.1,
            attention_dropout=0.1,
            relu_dropout=0.1,
            residual_dropout=0.1,
            force_root_constituent=True,
        ),
    )
    bert = parser.pretrained_model
    bert.encoder.layer = bert.encoder.layer[:ENCODER_LAYERS]
    bert.config.num_hidden_layers = len(bert.encoder.layer)
    bert.embeddings.word_embeddings.requires_grad_(False)
    return parser


def train_parser(
    trees: Sequence[Example],
    extra: Sequence[Example],
    dev: Sequence[Example],
    *,
    encoder: str,
    directory: Path,
    epochs: int,
    seed: int = 0,
) -> tuple[ChartParser, list[float]]:
    """Train on all `trees` and, each epoch, a fresh sample of the out-of-domain `extra` ones.

    Returns the parser and each epoch's F1 on `dev`.
    """
    trees, extra = (
        [example for example in part if len(example.words) <= LONGEST_TRAINING_SENTENCE]
        for part in (trees, extra)
    )
    torch.manual_seed(seed)
    parser = build_parser(encoder, [*trees, *extra])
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
        span_scores, tag_scores = parser(batch)
        spans = batch["span_labels"] >= 0
        span_loss = cross_entropy(
            span_scores[spans], batch["span_labels"][spans], label_weights, reduction="sum"
        )
        tag_loss = cross_entropy(tag_scores.flatten(0, 1), batch["tag_labels"].flatten())
        return span_loss / batch["valid_token_mask"].sum() + tag_loss

    def validate() -> float:
        sentences = [InputSentence(e.words, e.space_after, escaped_words=e.words) for e in dev]
        return unlabelled_f1(dev, map(spans_of, parser.parse(sentences, subbatch_max_tokens=500)))

    pretrained = set(parser.pretrained_model.parameters())
    groups = [
        {"params": [p for p in parser.parameters() if p in pretrained], "lr": 3e-4},
        {"params": [p for p in parser.parameters() if p not in pretrained], "lr": 2e-3},
    ]
    scores = fit(
        parser,
        torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True),
        batches=batches,
        loss=loss,
        validate=validate,
        recipe={"encoder": encoder, "trees": len(trees), "extra": len(extra)},
        directory=directory,
        epochs=epochs,
        patience=epochs,
        seed=seed,
    )
    return parser, scores
