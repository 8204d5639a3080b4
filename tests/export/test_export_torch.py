"""Users' own PyTorch modules, held to hooks."""

import pytest
import torch
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional as F

from foreign_models import VOCABULARY, Kim, assert_explained, assert_matches, hooked, silenced
from support import ALPHABET
from unitgloss.common import UserError
from unitgloss.export import export_model
from unitgloss.export.sources import source
from unitgloss.serving.pytorch import factories

pytestmark = pytest.mark.slow

SIZE = len(ALPHABET) + 2


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def geometry(model):
    return {layer.name: (layer.stride, layer.offset) for layer in model.layers}


def test_kims_word_cnn_from_a_factory_and_its_weights(tmp_path, cli):
    module = Kim()
    torch.save(
        {"epoch": 3, "state_dict": nn.DataParallel(module).state_dict()}, tmp_path / "kim.pt"
    )
    (tmp_path / "words.txt").write_text("\n".join(VOCABULARY))
    (tmp_path / "classes.txt").write_text("bad\ngood\n")
    status, _, error = cli(
        *(
            "export",
            "foreign_models:Kim",
            "--weights",
            tmp_path / "kim.pt",
            "--out",
            tmp_path / "kim",
        ),
        *("--tokenizer", tmp_path / "words.txt", "--lowercase"),
        *("--class-names", tmp_path / "classes.txt"),
    )
    assert status == 0, error
    assert "Warning" not in error

    def expected(ids):
        calls = hooked(module, ids)
        layers = {f"convs.{i}": calls[f"convs.{i}"][0].relu().squeeze(3) for i in range(3)}
        return layers | {"logits": calls[""][0]}

    model = assert_matches(tmp_path / "kim", expected, (5, 6, 37))
    assert (model.min_length, model.classes) == (5, ("bad", "good"))
    assert geometry(model) == {"convs.0": (1, 1), "convs.1": (1, 1), "convs.2": (1, 2)}
    assert_explained(tmp_path / "kim")


class Zhang(nn.Module):
    """With `fixed`, the body too takes only 1,014 characters."""

    def __init__(self, fixed=False):
        super().__init__()
        self.fixed = fixed
        self.body = nn.Sequential(
            *(nn.Conv1d(len(ALPHABET), 6, 7), nn.ReLU(), nn.MaxPool1d(3)),
            *(nn.Conv1d(6, 6, 7), nn.ReLU(), nn.MaxPool1d(3)),
            *(nn.Conv1d(6, 6, 3), nn.ReLU(), nn.MaxPool1d(3)),
        )
        self.fc = nn.Linear(6 * 36, 4)

    def forward(self, x):
        x = self.body(x.view(-1, len(ALPHABET), 1014) if self.fixed else x)
        return self.fc(x.view(x.size(0), -1))


def one_hot(ids):
    return F.one_hot(ids, SIZE)[:, :, 2:].transpose(1, 2).float().contiguous()


ZHANGS = {"body.0": (1, 3), "body.3": (3, 13), "body.6": (9, 25)}


def test_zhangs_character_cnn_loses_its_head(tmp_path, capsys):
    module = Zhang()
    out = export_model(module, tmp_path / "zhang", alphabet=ALPHABET, lowercase=True)
    assert "The head is cut off" in capsys.readouterr().err

    def expected(ids):
        calls = hooked(module.body, one_hot(ids))
        return {f"body.{i}": calls[str(i + 1)][0] for i in (0, 3, 6)}

    model = assert_matches(out, expected, (69, 200, 1014))
    assert (model.min_length, geometry(model)) == (51, ZHANGS)
    assert_explained(out)


def test_a_body_of_one_length_is_padded_and_averaged_over_the_text(tmp_path):
    module = Zhang(fixed=True)
    out = export_model(module, tmp_path / "zhang", alphabet=ALPHABET, lowercase=True)

    def expected(ids):
        calls = hooked(module, one_hot(F.pad(ids, (0, 1014 - ids.shape[1]))))
        layers = {"logits": calls[""][0]}
        for name, (stride, offset) in ZHANGS.items():
            centres = range(offset, ids.shape[1], stride)
            layers[name] = calls[name][0].relu()[:, :, : max(len(centres), 1)]
        return layers

    model = assert_matches(out, expected, (1, 35, 200, 1014))
    assert (model.min_length, geometry(model)) == (1, ZHANGS)
    assert_explained(out)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv1d(8, 8, 3, padding=2, dilation=2), nn.BatchNorm1d(8)
        self.norm.running_mean.normal_()

    def forward(self, x):
        out = F.relu(self.norm(self.conv(x)), inplace=True)
        out += x
        return out


class Medley(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(256 + 3, 8)
        self.block = Residual()
        self.gated = nn.Conv1d(8, 16, 3, padding=1)
        self.causal = nn.utils.parametrizations.weight_norm(nn.Conv1d(8, 8, 3, padding=2))
        self.shared = nn.Conv1d(8, 8, 3, stride=2, padding=1)
        self.dense, self.relu = nn.Linear(8, 5), nn.ReLU(inplace=True)
        self.out = nn.Linear(5, 1)

    def forward(self, ids, attention_mask):
        x = self.block(F.dropout(self.embedding(ids), training=self.training).transpose(1, 2))
        x = F.glu(self.gated(x), dim=1) * attention_mask[:, None]
        x = self.relu(self.causal(x)[:, :, :-2])
        x = self.shared(self.shared(x).tanh()).relu_()
        return self.out(self.relu(self.dense(x.transpose(1, 2))).mean(1)).sigmoid().squeeze()


def test_many_kinds_of_layer_in_a_model_that_is_left_as_it_was(tmp_path):
    module = Medley().train()
    module.gated.eval()
    modes, before = (
        [each.training for each in module.modules()],
        module.block.norm.running_mean.clone(),
    )
    out = export_model(module, tmp_path / "medley", bytes=3, layers="block, dense, shared")
    assert [each.training for each in module.modules()] == modes
    assert not any(each._forward_hooks for each in module.modules())
    assert torch.equal(module.block.norm.running_mean, before)

    def expected(ids):
        calls = hooked(module, ids, torch.ones_like(ids))
        return {
            "block.conv": calls["block.norm"][0].relu(),
            "block": calls["block"][0],
            "gated": F.glu(calls["gated"][0], dim=1),
            "causal": calls["relu"][0],
            "shared@0": calls["shared"][0].tanh(),
            "shared@1": calls["shared"][1].relu(),
            "dense": calls["dense"][0].transpose(1, 2),
            "logits": calls["out"][0],
        }

    model = assert_matches(out, expected, (1, 2, 37))
    assert model.default_layers == ("block", "shared@0", "shared@1", "dense")
    assert [layer.stride for layer in model.layers] == [1, 1, 1, 1, 2, 4, 4]
    assert {layer.offset for layer in model.layers} == {0}
    graph = model.stored_graph().graph
    assert {"block.norm.running_mean", "dense.weight"} <= {each.name for each in graph.initializer}
    assert_explained(out)

    ids = torch.randint(259, (2, 9))
    module.block.register_forward_hook(lambda *call: call[2].index_fill(1, torch.tensor(1), 0))
    assert silenced(out, "block", ids) == pytest.approx(expected(ids)["logits"].numpy(), abs=1e-6)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(len(VOCABULARY), 8)
        self.lstm = nn.LSTM(8, 3, num_layers=2, bidirectional=True, batch_first=True, dropout=0.5)
        self.gru = nn.GRU(6, 5)
        self.rnn = nn.RNN(5, 4, nonlinearity="relu", bias=False)
        self.fc = nn.Linear(7, 2)

    def forward(self, ids):
        states, (_, cells) = self.lstm(self.embedding(ids))
        _, last = self.rnn(self.gru(states.transpose(0, 1))[0])
        return self.fc(torch.cat([last[-1], cells[-1]], 1))


def test_the_hidden_units_of_each_recurrent_layer(tmp_path):
    module = Recurrent()
    out = export_model(
        module, tmp_path / "rnn", tokenizer=VOCABULARY, lowercase=True, max_length=99
    )
    lower = nn.LSTM(8, 3, bidirectional=True, batch_first=True)
    lower.load_state_dict(module.lstm.state_dict(), strict=False)

    def expected(ids):
        calls = hooked(module, ids)
        return {
            "lstm@0": hooked(lower, calls["embedding"][0])[""][0].transpose(1, 2),
            "lstm@1": calls["lstm"][0].transpose(1, 2),
            "gru": calls["gru"][0].permute(1, 2, 0),
            "rnn": calls["rnn"][0].permute(1, 2, 0),
            "logits": calls[""][0],
        }

    assert_matches(out, expected, (1, 2, 37))
    assert_explained(out)


class Between(nn.Module):
    def __init__(self, step=lambda x: x):
        super().__init__()
        self.embedding, self.step = nn.Embedding(SIZE, 4), step
        self.first, self.second = nn.Conv1d(4, 4, 1), nn.Conv1d(4, 4, 1)

    def forward(self, ids):
        return self.second(self.step(self.first(self.embedding(ids).transpose(1, 2))))


def test_the_choices_are_listed_and_nothing_is_written(tmp_path, cli):
    arguments = ("test_export_torch:Between", "--alphabet", ALPHABET, "--out", tmp_path / "model")
    status, output, _ = cli("export", *arguments, "--list-layers")
    rows = [line.split() for line in output.splitlines()[2:]]
    assert [(row[0], row[1], row[-1]) for row in rows] == [
        *(("embedding", "4", "no"), ("first", "4", "yes"), ("second", "4", "yes"))
    ]
    assert (status, list(tmp_path.iterdir())) == (0, [])


class Branching(nn.Module):
    def forward(self, x):
        return x if x.sum() > 0 else -x


@pytest.mark.parametrize(
    ("step", "options", "message"),
    [
        (Branching(), {}, r"fails in step, at `return x if x.sum\(\) > 0 else -x`"),
        (lambda x: torch.special.bessel_j0(x), {}, "lacks its operation .*bessel_j0"),
        (lambda x: 2 * x if x.size(2) < 9 else x, {}, "second differs for 2 texts of 1 tokens"),
        (nn.Identity(), {"alphabet": ALPHABET + "?"}, "fails in embedding"),
    ],
    ids=["values", "operation", "length", "vocabulary"],
)
def test_a_refusal_names_the_operation_or_layer(step, options, message, tmp_path, capsys):
    with pytest.raises(UserError, match=message):
        export_model(Between(step), tmp_path / "model", **{"alphabet": ALPHABET} | options)
    printed = capsys.readouterr()
    assert (list(tmp_path.iterdir()), printed.out) == ([], "")
    assert len(printed.err.splitlines()) <= 2  # progress, and none of the exporter's dumps


def test_a_model_too_large_for_one_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "LARGEST", 100)
    with pytest.raises(UserError, match="graph holds 2 GB"):
        export_model(Between(), tmp_path / "model", alphabet=ALPHABET)


def test_weights_are_read_only_if_they_are_plain_tensors_that_fit(tmp_path):
    module, loaded = Kim(), Kim()
    save_file(module.state_dict(), tmp_path / "weights")
    factories.load_weights(loaded, tmp_path / "weights")
    assert torch.equal(loaded.fc.weight, module.fc.weight)
    with pytest.raises(UserError, match="does not fit Between"):
        factories.load_weights(Between(), tmp_path / "weights")
    torch.save(module, tmp_path / "whole.pt")
    with pytest.raises(UserError, match="unsafe to load"):
        factories.load_weights(loaded, tmp_path / "whole.pt")


class Pooling(nn.Module):
    """Its padding is hidden from the maximum, and one ReLU follows two convolutions' maxima."""

    def __init__(self):
        super().__init__()
        self.embed, self.fc = nn.Embedding(SIZE, 6), nn.Linear(12, 2)
        self.masked, self.left, self.right = (nn.Conv1d(6, 4, 3, padding=1) for _ in range(3))

    def forward(self, ids, mask):
        x, hidden = self.embed(ids).transpose(1, 2), (~mask | (ids % 5 == 0))[:, None]
        first = self.masked(x).relu().masked_fill(hidden, -1e9).max(2)[0]
        rest = [F.max_pool1d(conv(x), x.size(2)).squeeze(2) for conv in (self.left, self.right)]
        return F.log_softmax(self.fc(torch.cat([first, torch.cat(rest, 1).relu()], 1)), 1)


def test_a_layer_ends_before_a_pooling_mask_and_after_a_late_relu(tmp_path):
    module = Pooling()

    def expected(ids):
        calls = hooked(module, ids, torch.ones_like(ids).bool())
        layers = {name: calls[name][0].relu() for name in ("masked", "left", "right")}
        return layers | {"logits": calls["fc"][0]}

    assert_matches(export_model(module, tmp_path / "m", alphabet=ALPHABET), expected, (19, 37))


def test_a_head_that_fixes_the_batch_size_is_left_out(tmp_path, capsys):
    module = Kim()
    module.fc.register_forward_pre_hook(lambda _, inputs: inputs[0].view(len(inputs[0]), -1))
    export_model(module, tmp_path / "m", tokenizer=VOCABULARY[:9])
    error = capsys.readouterr().err
    assert "len(x) fixes a size" in error
    assert "Is it the right one?" in error
