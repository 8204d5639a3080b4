"""A benepar chart parser on the lower layers of a pretrained encoder."""

from collections.abc import Mapping, Sequence

import torch
from benepar import InputSentence
from benepar.nkutil import HParams
from benepar.parse_chart import ChartParser

from ...text.tokenizers.transformers4 import tokenizers_for_benepar
from .treebank import Example, spaces_after, spans_of, unlabelled_f1

LONGEST_TRAINING_SENTENCE = 60  # words; the cost of a chart grows with the square


@tokenizers_for_benepar()
def build_parser(
    encoder: str, layers: int, labels: Mapping[str, int], tags: Sequence[str] = ()
) -> ChartParser:
    """An untrained parser on the first `layers` of a BERT-like `encoder`.

    Label 0 means no constituent.
    """
    parser = ChartParser(
        tag_vocab={tag: index for index, tag in enumerate(tags)},
        label_vocab=labels,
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
            predict_tags=bool(tags),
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
    bert.encoder.layer = bert.encoder.layer[:layers]
    bert.config.num_hidden_layers = len(bert.encoder.layer)
    bert.embeddings.word_embeddings.requires_grad_(False)
    return parser


def optimizer_for(parser: ChartParser, encoder_rate: float, rate: float) -> torch.optim.Optimizer:
    pretrained = set(parser.pretrained_model.parameters())
    groups = [
        {"params": [p for p in parser.parameters() if p in pretrained], "lr": encoder_rate},
        {"params": [p for p in parser.parameters() if p not in pretrained], "lr": rate},
    ]
    return torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)


def input_of(words: list[str]) -> InputSentence:
    return InputSentence(words, spaces_after(words), escaped_words=words)


def f1_on(examples: Sequence[Example], parser: ChartParser) -> float:
    trees = parser.parse([input_of(each.words) for each in examples], subbatch_max_tokens=500)
    return unlabelled_f1(examples, map(spans_of, trees))
