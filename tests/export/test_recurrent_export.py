"""Exported SRNs, GRUs and LSTMs, held to PyTorch and to a plain loop."""

from contextlib import closing
from copy import deepcopy

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn

from recurrent_models import WORDS, naive_components, random_lm
from servers import Triton
from support import query
from unitgloss.common import UserError
from unitgloss.export import export_model
from unitgloss.jobs import explain
from unitgloss.serving import trace
from unitgloss.serving.backend import BackendOptions
from unitgloss.serving.graphs import Graph
from unitgloss.serving.graphs.next_words import WORD_LOG_PROBABILITIES
from unitgloss.serving.graphs.recurrence import LAST_STATE
from unitgloss.serving.graphs.steps import Stepping
from unitgloss.serving.graphs.untrained import untrained_twin
from unitgloss.serving.inference import Inference
from unitgloss.serving.model import load_model
from unitgloss.serving.network import Network
from unitgloss.serving.recurrent import Recurrent

START = [WORDS.index("."), WORDS.index("<eos>")]


def opened(directory, **backend):
    model = load_model(directory)
    return closing(Inference(model, BackendOptions.from_flags(**backend).open(model, 1)))


def random_tokens(batch, length):
    return np.random.default_rng(length).integers(len(WORDS), size=(batch, length))


def every_word(tokens):
    return np.tile(np.arange(len(WORDS)), (*tokens.shape, 1))


def logits_of(module, tokens, start=START):
    started = np.hstack([np.tile(np.int64(start), (len(tokens), 1)), tokens])
    return module(torch.from_numpy(started)).detach()[:, len(start) :]


@pytest.fixture(scope="module", params=["srn", "relu", "gru", "lstm"])
def exported(request, tmp_path_factory):
    module = random_lm(request.param)
    with opened(export_model(module, tmp_path_factory.mktemp("lm"), tokenizer=WORDS)) as inference:
        yield module, Recurrent(inference), inference


@pytest.fixture(scope="module")
def lstm(tmp_path_factory):
    return export_model(random_lm(), tmp_path_factory.mktemp("models") / "lm", tokenizer=WORDS)


def test_states_gates_and_scores_match_at_any_length_and_batch_size(exported):
    module, net, inference = exported
    for batch, length in ((1, 1), (5, 3), (2, 77), (1100, 2)):
        tokens = random_tokens(batch, length)
        expected = naive_components(module, inference.model.cell, [*START, *tokens[-1]])
        assert expected.keys() == {layer.name for layer in inference.model.layers}
        steps = net.run(tokens, components=list(expected), words=every_word(tokens))
        for name, values in expected.items():
            assert_allclose(steps.components[name][-1], values[len(START) :], atol=1e-5)
        for name, columns in net.columns.items():
            assert_allclose(steps.state[-1, columns], expected[name][-1], atol=1e-5)
        assert_allclose(steps.scores, logits_of(module, tokens), atol=1e-5)


def test_log_probabilities_are_of_the_words_asked_for(exported):
    module, net, inference = exported
    tokens = random_tokens(3, 4)
    words = np.random.default_rng(0).integers(-1, 3, size=(3, 4, 2))
    words[1] = -1
    every = logits_of(module, tokens).log_softmax(2).numpy()
    expected = np.where(words < 0, 0, np.take_along_axis(every, words, 2))
    assert_allclose(net.run(tokens, words=words, normalise=True).scores, expected, atol=1e-5)
    assert not net.run(tokens, words=np.full_like(words, -1), normalise=True).scores.any()
    plain = inference.backend.run(
        Graph((WORD_LOG_PROBABILITIES,)), {"tokens": tokens, "words": words}
    )
    assert_allclose(plain[WORD_LOG_PROBABILITIES], expected, atol=1e-5)


def test_a_text_goes_on_from_its_prefixs_state_and_from_the_layer_below(exported):
    _, net, _ = exported
    tokens, lower = random_tokens(3, 9), f"{net.layers[0]}.h"
    whole = net.run(tokens, components=[lower])
    assert_allclose(
        net.run(tokens[:, 4:], state=net.run(tokens[:, :4]).state).state, whole.state, atol=1e-6
    )
    upper = net.run(tokens, first_layer=1, below=whole.components[lower]).state
    half = net.width // 2
    assert_allclose(upper[:, half:], whole.state[:, half:], atol=1e-6)
    assert_allclose(upper[:, :half], net.warm().repeat(3, 0)[:, :half])


def test_a_mask_equals_zeroing_a_units_outgoing_weights(exported):
    module, net, _ = exported
    tokens = random_tokens(1, 6).repeat(net.size + 1, 0)
    masks = 1 - np.eye(net.size + 1, net.size)  # the last silences none
    scores = net.run(tokens, mask=masks, words=every_word(tokens)).scores
    assert_allclose(scores[-1:], logits_of(module, tokens[:1]), atol=1e-5)
    for row, (depth, unit) in enumerate(np.ndindex(2, 5)):
        cut = deepcopy(module)
        above = cut.decoder.weight if depth else cut.rnn.weight_ih_l1
        above.data[:, unit] = cut.rnn.all_weights[depth][1].data[:, unit] = 0
        assert_allclose(scores[row], logits_of(cut, tokens[:1])[0], atol=1e-5)


def test_an_edit_reaches_the_upper_layer_within_its_step_and_nothing_earlier(lstm):
    module, tokens = random_lm(), random_tokens(1, 6)
    with opened(lstm) as inference:
        net = Recurrent(inference)
        edits = np.zeros((1, 6, net.width))
        edits[0, 2] = np.random.default_rng(0).normal(size=net.width)
        scores = net.run(tokens, edits=edits, words=every_word(tokens)).scores[0]

    cells = [nn.LSTMCell(size, 5).requires_grad_(False) for size in (4, 5)]
    for cell, weights in zip(cells, module.rnn.all_weights, strict=True):
        cell.weight_ih, cell.weight_hh, cell.bias_ih, cell.bias_hh = weights
    states, expected = [None, None], []
    for step, token in enumerate([*START, *tokens[0]], -len(START)):
        x = module.embedding.weight[token]
        for depth, edit in enumerate(torch.tensor(edits[0, 2]).float().view(2, 2, 5) * (step == 2)):
            states[depth] = tuple(torch.stack(cells[depth](x, states[depth])) + edit)
            x = states[depth][0]
        expected.append(module.decoder(x).detach())
    assert_allclose(scores, np.array(expected[len(START) :]), atol=1e-5)
    assert_allclose(scores[:2], logits_of(module, tokens)[0, :2], atol=1e-5)


def test_a_scan_stacks_only_what_is_asked_for(lstm):
    graph = Stepping((LAST_STATE,)).derive(load_model(lstm)).graph
    assert [node.output[2:] for node in graph.node if node.op_type == "Scan"] == [
        ["lstm0.h.scanned"],
        [],
    ]


def test_explain_and_trace_work_on_states_and_gates(lstm, tmp_path):
    texts = ["the cat runs .", "the dogs near the cat run .", "cats run", "the dog"]
    db = explain(lstm, texts, tmp_path / "run.duckdb", top_k=2, parser="ngram")
    expected = naive_components(random_lm(), "lstm", [*START, *map(WORDS.index, texts[0].split())])
    stored = (
        "SELECT activation FROM activations WHERE layer = 'lstm1.h' AND text_id = 0 ORDER BY unit"
    )
    assert_allclose(np.ravel(query(db, stored)), expected["lstm1.h"][2:].mean(0), atol=1e-5)
    assert query(db, "SELECT count(DISTINCT layer) FROM alignments") == [(2,)]
    traced = trace(lstm, texts[0], layer="lstm0.f", unit=3)["activation"]
    assert_allclose(traced, expected["lstm0.f"][2:, 3], atol=1e-5)


@pytest.mark.slow
def test_the_untrained_twin_keeps_no_weight(exported):
    _, net, inference = exported
    twin = Network.of(untrained_twin(inference.model, ["the cat"], 0))
    assert twin.weights.keys() == net.network.weights.keys()
    for name, trained in net.network.weights.items():
        assert not np.allclose(twin.weights[name], trained), name


def test_triton_gives_the_same_states(lstm, loopback_only):
    tokens, rng = random_tokens(300, 5), np.random.default_rng(0)
    mask, edits = rng.random((300, 10)) > 0.2, rng.normal(size=(300, 5, 20))
    gates = [layer.name for layer in load_model(lstm).layers]
    words = every_word(tokens)

    def results(**backend):
        with opened(lstm, **backend) as inference:
            net = Recurrent(inference)
            for options in (
                {"components": gates},
                {"components": gates, "mask": mask, "edits": edits},
                {"mask": mask, "words": words},
                {"words": words, "normalise": True},
                {"words": words, "first_layer": 1, "below": edits[..., :5]},
            ):
                steps = net.run(tokens, **options)
                yield from (steps.state, steps.scores, *steps.components.values())

    with Triton(lstm.parent) as server:
        for found, expected in zip(results(triton=server.address), results(), strict=True):
            assert_allclose(found, expected, atol=1e-5)


class WordLanguageModel(nn.Module):
    """Takes time first and a state, ties its weights, and gives flat log-probabilities."""

    def __init__(self):
        super().__init__()
        self.drop, self.encoder = nn.Dropout(0.5), nn.Embedding(len(WORDS), 6)
        self.rnn, self.decoder = nn.LSTM(6, 6, 2), nn.Linear(6, len(WORDS))
        self.decoder.weight = self.encoder.weight

    def init_hidden(self, batch):
        return torch.zeros(2, batch, 6), torch.zeros(2, batch, 6)

    def forward(self, tokens, hidden):
        states, hidden = self.rnn(self.drop(self.encoder(tokens)), tuple(hidden))
        return self.decoder(states).flatten(0, 1).log_softmax(1), hidden


class Tapering(nn.Module):
    def __init__(self, scale=1):
        super().__init__()
        self.embedding, self.scale = nn.Embedding(len(WORDS), 4), scale
        self.lower, self.upper = nn.GRU(4, 7, bias=False), nn.GRU(7, 3)
        self.decoder = nn.Linear(3, len(WORDS), bias=False)

    def forward(self, tokens):
        lower, _ = self.lower(self.scale * self.embedding(tokens.T))
        return self.decoder(self.upper(lower)[0]).transpose(0, 1)


@pytest.mark.slow
def test_a_users_language_model_is_imported_from_its_files(tmp_path, cli):
    module, tokens = WordLanguageModel().eval(), random_tokens(1, 5)
    torch.save(module.state_dict(), tmp_path / "lm.pt")
    (tmp_path / "words.txt").write_text("\n".join(WORDS))
    files = ["--weights", tmp_path / "lm.pt", "--tokenizer", tmp_path / "words.txt"]
    command = ["export", f"{__name__}:WordLanguageModel", *files, "--out", tmp_path / "lm"]
    status, _, error = cli(*command, "--start", "the bird")
    assert status == 2
    assert "does not know" in error
    assert not (tmp_path / "lm").exists()
    assert cli(*command, "--start", "cats run . <eos>")[0] == 0
    with opened(tmp_path / "lm") as inference:
        scores = Recurrent(inference).run(tokens, words=every_word(tokens), normalise=True).scores
    started = torch.tensor([5, 10, *START, *tokens[0]])[:, None]
    assert_allclose(scores[0], module(started, module.init_hidden(1))[0].detach()[4:], atol=1e-5)


@pytest.mark.slow
def test_layers_may_differ_in_size_and_lack_biases(tmp_path):
    module, tokens = Tapering(), random_tokens(2, 5)
    with opened(export_model(module, tmp_path / "lm", tokenizer=WORDS, start="")) as inference:
        net = Recurrent(inference)
        assert net.units == {"gru0": slice(0, 7), "gru1": slice(7, 10)}
        scores = net.run(tokens, words=every_word(tokens)).scores
    assert_allclose(scores, logits_of(module, tokens, []), atol=1e-5)


@pytest.mark.slow
def test_a_model_that_does_more_than_its_layers_is_exported_without_gates(tmp_path, capsys):
    with opened(export_model(Tapering(scale=2), tmp_path / "lm", tokenizer=WORDS)) as inference:
        assert "exported without gates" in capsys.readouterr().err
        with pytest.raises(UserError, match="no gates"):
            Recurrent(inference)
