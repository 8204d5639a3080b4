"""ByteNet's arithmetic, against plain restatements of it."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import conv1d, layer_norm
from torch.nn.utils.rnn import pad_sequence

from unitgloss.models.bytenet.network import PRESETS, ByteNet

texts = st.lists(st.integers(1, 11), min_size=1, max_size=40).map(torch.tensor)


@pytest.fixture(scope="module")
def module():
    torch.manual_seed(0)
    return ByteNet(12, 12, 8, 6, 5, stretch=130).double().requires_grad_(False)


def padded(rows):
    return pad_sequence(list(rows), batch_first=True)


def test_the_paper_preset_has_the_papers_shape():
    with torch.device("meta"):
        paper = ByteNet(100, 100, **PRESETS["paper"])
    assert sum(block.up.out_features for block in paper.blocks().values()) == 15_360
    for blocks in (paper.encoder.blocks, paper.decoder.blocks):
        assert [block.dilated[0].dilation[1] for block in blocks] == [1, 2, 4, 8, 16] * 3


def test_a_block_is_three_convolutions_each_after_a_norm_and_a_relu(module):
    block = module.encoder.blocks[2]
    features = expected = torch.randn(2, 30, 8, dtype=torch.double)
    for part, dilation in ((block.down[0], 1), (block.dilated[0], 4), (block.up, 1)):
        weight = part.weight.reshape(*part.weight.shape[:2], -1)
        active = layer_norm(expected, expected.shape[2:]).relu().mT
        expected = conv1d(active, weight, part.bias, padding="same", dilation=dilation).mT
    torch.testing.assert_close(block(features, torch.ones(2, 30, 1)), features + expected)


@settings(max_examples=15)
@given(st.lists(st.tuples(texts, texts), min_size=2, max_size=4))
def test_padding_changes_no_loss(module, pairs):
    alone = torch.cat([module(source[None], target[None]) for source, target in pairs])
    torch.testing.assert_close(module(*map(padded, zip(*pairs, strict=True))), alone)


@settings(max_examples=5)
@given(texts, texts.map(lambda text: text[:8]))
def test_the_loss_predicts_each_token_and_the_end_from_what_precedes_them(module, source, target):
    surprises = [
        -module.logits(source[None], target[None, :seen])[0, -1].log_softmax(0)[token]
        for seen, token in enumerate([*target, 0])
    ]
    assert module(source[None], target[None]).item() == pytest.approx(
        sum(surprises) / len(surprises)
    )


@settings(max_examples=8)
@given(st.lists(texts, min_size=1, max_size=3))
def test_cached_decoding_of_a_batch_equals_the_full_pass_of_each_text(module, sources):
    for source, row in zip(sources, module.greedy(padded(sources)), strict=True):
        target = row[row != 0]
        likeliest = module.logits(source[None], target[None])[0].argmax(1)
        assert torch.equal(row[: len(target)], likeliest[:-1])
        assert likeliest[-1] == 0 or len(target) == int(2.6 * len(source)) + 10
