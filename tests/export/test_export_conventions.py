"""Modules with unusual arguments, packing, loops or broken weights, held to hooks."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from foreign_models import assert_matches, hooked
from recurrent_models import WORDS as LM_WORDS
from recurrent_models import random_lm
from unitgloss.common import UserError
from unitgloss.export import export_model
from unitgloss.export.passes.inputs import known_role
from unitgloss.export.sources.pytorch.hooks import Hooks
from unitgloss.export.sources.pytorch.module import module_feed
from unitgloss.serving.model import load_model
from unitgloss.text.tokenizers.loader import read_tokenizer

WORDS = ["<pad>", "<unk>", "the", "owl", "owls", "sleep", "sleeps", "barn"]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def export(module, folder):
    return export_model(module, folder / "model", tokenizer=WORDS, max_length=32)


def lengths_of(ids):
    return torch.full(ids.shape[:1], ids.shape[1])


class Pyramid(nn.Module):
    """Halves the length until it is short, then squeezes every axis of size 1."""

    def __init__(self):
        super().__init__()
        self.table, self.out = nn.Embedding(8, 6), nn.Linear(4, 3)
        self.first, self.again = nn.Conv2d(1, 4, (3, 6)), nn.Conv2d(4, 4, (3, 1), padding=(1, 0))

    def forward(self, ids):
        h = self.first(self.table(ids)[:, None]).relu()
        while h.shape[2] > 2:
            h = F.max_pool2d(F.pad(h, (0, 0, 0, 1)), (3, 1), 2)
            h = h + self.again(h.relu())
        return self.out(h.squeeze())


@pytest.mark.slow
def test_a_pyramid_gives_its_convolutions(tmp_path, capsys):
    module = Pyramid()
    out = export(module, tmp_path)
    notes = capsys.readouterr().err
    assert "no axis of positions: again@3." in notes
    assert "Tracing" in notes and "check: 24/24 batches" in notes

    def expected(ids):
        calls = hooked(module, F.pad(ids, (0, 32 - ids.shape[1])))
        layers = {f"again@{i}": calls["again"][i].squeeze(3) for i in range(3)}
        return layers | {"first": calls["first"][0].relu().squeeze(3), "logits": calls[""][0]}

    model = assert_matches(out, expected, (32,))
    assert [layer.stride for layer in model.layers] == [1, 2, 4, 8]


class OneArgument(nn.Module):
    def __init__(self, read):
        super().__init__()
        self.table, self.conv, self.out = (
            nn.Embedding(8, 6),
            nn.Conv2d(1, 4, (2, 6)),
            nn.Linear(4, 3),
        )
        self.read = read

    def forward(self, batch):
        return self.out(self.conv(self.read(self.table, batch)[:, None]).relu().amax((2, 3)))


@pytest.mark.slow
def test_ids_and_lengths_in_one_argument(tmp_path):
    module = OneArgument(lambda table, batch: table(batch[0]) / batch[1][:, None, None])

    def expected(ids):
        calls = hooked(module, (ids, lengths_of(ids)))
        return {"conv": calls["conv"][0].relu().squeeze(3), "logits": calls[""][0]}

    assert_matches(export(module, tmp_path), expected, (2, 9, 32))


@pytest.mark.parametrize(
    ("read", "roles"),
    [
        (lambda table, x: table(x[0]), ["ids", "lengths"]),
        (lambda table, x: table(x[0]) * x[1][:, :, None], ["ids", "mask"]),
        (lambda table, x: table(x[0]) * x[2][:, :, None], ["ids", "lengths", "mask"]),
        (lambda table, x: table(x["input_ids"]) * x["attention_mask"][..., None], ["ids", "mask"]),
    ],
    ids=["pair", "mask", "triple", "dictionary"],
)
def test_the_parts_of_one_argument_are_found(read, roles):
    module = OneArgument(read)
    feed = module_feed(Hooks(module, {"conv": module.conv}), read_tokenizer(WORDS), 32)
    assert [each.role for each in feed.inputs] == roles


def test_lengths_go_by_many_names_but_a_limit_is_not_one():
    names = ["length", "lens", "seq_len", "seqlens", "x_len", "src_lengths", "text_lengths"]
    assert set(map(known_role, names)) == {"lengths"}
    assert set(map(known_role, ["max_len", "max_seq_length", "padding_mask", "stolen"])) == {None}


class Packed(nn.Module):
    """Packs twice: sorted and batch first, then unsorted and time first."""

    def __init__(self):
        super().__init__()
        self.table, self.out = nn.Embedding(8, 6), nn.Linear(9, 2)
        self.lstm, self.gru = nn.LSTM(6, 4, batch_first=True, bidirectional=True), nn.GRU(8, 5)

    def forward(self, ids, length):
        length = length.minimum((ids != 0).sum(1))
        packed, (last, _) = self.lstm(pack_padded_sequence(self.table(ids), length, True))
        states, length = pad_packed_sequence(packed, total_length=ids.size(1))
        _, top = self.gru(pack_padded_sequence(states, length.cpu(), enforce_sorted=False))
        return self.out(torch.cat([last[-1], top[-1]], 1))


@pytest.mark.slow
def test_packed_sequences_give_their_states(tmp_path):
    module = Packed()

    @torch.no_grad()
    def expected(ids):
        states = module.lstm(module.table(ids))[0]
        top = module.gru(states.transpose(0, 1))[0].permute(1, 2, 0)
        logits = module.out(torch.cat([states[:, 0, 4:], top[:, :, -1]], 1))
        return {"lstm": states.mT, "gru": top, "logits": logits}

    assert_matches(export(module, tmp_path), expected, (1, 2, 9, 32))


@pytest.mark.slow
def test_a_weight_that_is_nan_is_named(tmp_path):
    module = OneArgument(lambda table, ids: table(ids))
    module.table.weight.data[5] = torch.nan
    with pytest.raises(UserError, match=r"table.weight is NaN in 6 of its 48 .* at \[5, 0\]"):
        export(module, tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_a_language_models_broken_weight_is_named(tmp_path):
    module = random_lm()
    name, weight = list(module.named_parameters())[2]
    weight.data[0] = torch.nan
    with pytest.raises(UserError, match=f"{name} is NaN"):
        export_model(module, tmp_path / "model", tokenizer=LM_WORDS)


def broken_pyramid():
    torch.manual_seed(0)
    module = Pyramid()
    module.out.bias.data[1] = torch.inf
    return module


def test_the_pytorch_runtime_says_the_same(tmp_path, capsys):
    source = f"{__file__}:broken_pyramid"
    out = export_model(source, tmp_path / "model", tokenizer=WORDS, max_length=32, runtime="torch")
    notes = capsys.readouterr().err
    assert "out.bias is infinite in 1 of its 3 values" in notes
    assert "no axis of positions: again@3." in notes
    assert [layer.stride for layer in load_model(out).layers] == [1, 2, 4, 8]
