"""ONNX files made elsewhere, held to the PyTorch modules that they came from."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from foreign_models import VOCABULARY, assert_explained, assert_matches, hooked
from unitgloss.common import UserError
from unitgloss.export import export_model, list_layers

pytestmark = pytest.mark.filterwarnings("ignore")  # PyTorch's older exporter has many


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


class Masked(nn.Module):
    """With `placed`, it adds a whole table of 20 positions."""

    def __init__(self, placed=False):
        super().__init__()
        self.embedding = nn.Embedding(len(VOCABULARY), 8)
        self.places = nn.Parameter(torch.randn(20 if placed else 1, 8))
        self.conv = nn.Conv2d(1, 6, (3, 8), padding=(1, 0))
        self.lstm = nn.LSTM(6, 4, bidirectional=True)
        self.fc = nn.Linear(4, 3)

    def forward(self, ids, mask):
        x = (self.embedding(ids) + self.places) * mask[:, :, None]
        x = self.conv(x.view(x.size(0), 1, x.size(1), 8)).squeeze(3).relu()
        _, (last, _) = self.lstm(x.permute(2, 0, 1))
        return self.fc(last[0]).softmax(1)


def save(module, path, batch, names=("input_ids", "attention_mask"), **options):
    example = (torch.ones((batch, 20), dtype=torch.int32), torch.ones((batch, 20)))
    torch.onnx.export(
        module.eval(), example, path, input_names=names, **{"dynamo": False} | options
    )
    return path


def activations(module, width=None):
    def expected(ids):
        length = ids.shape[1]
        padding = (0, (width or length) - length)
        calls = hooked(module, F.pad(ids, padding), F.pad(torch.ones_like(ids), padding))
        return {
            "conv0": calls["conv"][0].squeeze(3).relu()[:, :, :length],
            "lstm0": calls["lstm"][0].permute(1, 2, 0)[:, :, :length],
            "logits": calls["fc"][0],
        }

    return expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("batch", "options"),
    [(1, {}), (4, {}), (1, {"dynamo": True, "external_data": True})],
    ids=["one", "four", "external weights"],
)
def test_a_fixed_batch_size_and_length_are_freed(batch, options, tmp_path):
    module = Masked()
    file = save(module, tmp_path / "a.onnx", batch, **options)
    out = export_model(
        file, tmp_path / "model", tokenizer=VOCABULARY, lowercase=True, max_length=50
    )
    assert_matches(out, activations(module), (1, 7, 50))


def test_a_length_that_cannot_be_freed_is_padded_and_masked(tmp_path):
    module = Masked(placed=True)
    file = save(module, tmp_path / "a.onnx", 1)
    out = export_model(file, tmp_path / "model", tokenizer=VOCABULARY, lowercase=True)
    assert assert_matches(out, activations(module, 20), (1, 7, 20)).max_length == 20
    assert_explained(out)


class Mixing(Masked):
    def forward(self, ids, mask):
        x = (self.embedding(ids) + self.places) * mask[:, :, None]
        return (x.mean(1, keepdim=True) + 0.01 * x).tanh()


def test_positions_are_found_where_each_reads_the_whole_padded_text(tmp_path):
    file = save(Mixing(placed=True), tmp_path / "a.onnx", 1)
    for layer in list_layers(file, tokenizer=VOCABULARY).layers:
        assert (layer.units, layer.stride, layer.offset) == (8, 1, 0), layer.name


@pytest.mark.slow
def test_any_tensor_with_positions_can_be_a_layer(tmp_path):
    file = save(Masked(), tmp_path / "a.onnx", 1)
    choices = {layer.name: layer.units for layer in list_layers(file, tokenizer=VOCABULARY).layers}
    assert choices.items() >= {"/embedding/Gather_output_0": 8, "conv0": 6, "lstm0": 8}.items()
    out = export_model(file, tmp_path / "model", tokenizer=VOCABULARY, layers="/embedding/*")
    assert_explained(out)


def test_an_input_that_cannot_be_supplied_is_named(tmp_path):
    file = save(Masked(), tmp_path / "a.onnx", 1, names=("ids", "weights_of_words"))
    with pytest.raises(UserError, match='needs an input "weights_of_words"'):
        export_model(file, tmp_path / "model", tokenizer=VOCABULARY)
