"""The values at sites for each kind of model, and the same tables on each backend."""

import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from architectures import hooked_layers, save_model, tiny_model
from support import ALPHABET, WORDS, assert_same_tables, query, small_corpus
from unitgloss import export_model, gloss
from unitgloss.glosses.values import Units, probe, site_reader, site_values
from unitgloss.jobs.glosses import passes
from unitgloss.models import train_bytenet
from unitgloss.serving.backend import BackendOptions
from unitgloss.serving.embeddings import token_embeddings
from unitgloss.serving.inference import open_inference
from unitgloss.serving.model import load_model

TEXTS = small_corpus(150)
SHARD_SITES = 1000
WITH_SMALL_SHARDS = f"""
from unitgloss.cli.main import main
from unitgloss.jobs.glosses import passes

passes.SHARD_SITES = {SHARD_SITES}
raise SystemExit(main())
"""


def values_of(model, layers, texts):
    with open_inference(model, layers, BackendOptions()) as inference:
        signed, causal = probe(inference, layers)
        units = Units(
            layers, frozenset(x.name for x, own in zip(layers, signed, strict=True) if own)
        )
        sites = site_reader(model).read(texts)
        return site_values(inference, texts, sites, 0, units), signed, causal


def test_a_words_value_is_the_highest_in_it_or_the_nearest():
    model, text = load_model("vdcnn_dbpedia"), "It is a tributary of the Ob, in Asia."
    layers = tuple(replace(x, chosen=(3, 40)) for x in model.select_layers(None))
    found, signed, causal = values_of(model, layers, ["Another text.", text])
    assert signed == causal == [False] * 4
    starts, expected = [0, 3, 6, 8, 18, 21, 25, 27, 29, 32, 36, 37], []
    with open_inference(model, layers, BackendOptions()) as inference:
        for layer in layers:
            along = inference.positions(text, layer)[:, [3, 40]]
            centres, rows = np.arange(len(along)) * layer.stride, []
            for start, stop in zip(starts, starts[1:], strict=False):  # noqa: RUF007
                inside = along[(centres >= start) & (centres < stop)]
                nearest = along[np.abs(centres - (start + stop - 1) / 2 - 0.01).argmin()]
                rows.append(inside.max(axis=0) if len(inside) else nearest)
            expected.append(rows)
    np.testing.assert_allclose(found[3:], np.hstack(expected), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "runtime"), [("gpt2", "onnx"), ("gpt2", "torch"), ("bert", "torch")]
)
def test_a_transformer(name, runtime, tmp_path):
    module = tiny_model(name, depth=1)
    source = save_model(name, module, tmp_path / "saved")
    model = load_model(export_model(source, tmp_path / "model", runtime=runtime))
    layers, start = model.select_layers("ffn0,residual0"), model.origin.get("start", [])
    assert len(start) == (name == "gpt2")
    found, signed, causal = values_of(model, layers, TEXTS[:3])
    assert (signed, causal) == ([False, True], [name == "gpt2"] * 2)

    expected = []
    for text in TEXTS[:3]:
        ids = [*start, *model.tokenizer.encode([text], model.max_length - len(start)).ids]
        hooked = hooked_layers(name, module, torch.tensor([ids]))
        ffn, residual = (np.asarray(hooked[x.name])[0].T[len(start) :] for x in layers)
        expected.append(np.hstack([ffn.clip(0), residual]))
    np.testing.assert_allclose(found, np.vstack(expected), atol=1e-4)
    if runtime == "onnx":
        table = module.get_input_embeddings().weight.detach()
        np.testing.assert_array_equal(token_embeddings(model), table[: model.tokenizer.size])

    db = gloss(tmp_path / "model", TEXTS, tmp_path / "run.duckdb", layers="ffn0,residual0")
    ahead = "SELECT count(*) > 0 FROM gloss_terms WHERE regexp_matches(string, 'before|near |last')"
    assert query(db, ahead) == [(name == "bert",)]
    assert query(db, "SELECT count(DISTINCT layer), avg(r) > 0.3 FROM glosses") == [(2, True)]


class Convolution(torch.nn.Module):
    def __init__(self, padding, stride):
        super().__init__()
        self.embedding, self.padding = torch.nn.Embedding(len(ALPHABET) + 2, 4), padding
        self.conv = torch.nn.Conv1d(4, 8, 3, stride)

    def forward(self, ids):
        return self.conv(torch.nn.functional.pad(self.embedding(ids).mT, self.padding)).relu()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("padding", "stride", "causal"), [((2, 0), 1, True), ((1, 1), 1, False), ((1, 1), 2, False)]
)
def test_a_convolution_is_causal_if_no_site_sees_a_later_one(padding, stride, causal, tmp_path):
    torch.manual_seed(0)
    module = Convolution(padding, stride).eval()
    model = load_model(export_model(module, tmp_path / "model", alphabet=ALPHABET))
    assert values_of(model, model.layers, TEXTS[:1])[2] == [causal]


def test_a_transformer_with_few_active_neurons_is_causal_without_a_head():
    def visit_positions(tokens, layers, visit):
        values = np.zeros((len(tokens.lengths), tokens.lengths[0], 100))
        values[:, :, 0] = tokens.ids.reshape(len(values), -1).cumsum(axis=1)
        values[:, 0, 1] = 1e8  # as at the first position of many
        visit(np.arange(len(values)), [values])

    model = replace(load_model("vdcnn_dbpedia"), origin={"architecture": "transformers"})
    inference = SimpleNamespace(model=model, visit_positions=visit_positions)
    assert probe(inference, model.layers[:1])[1] == [True]


@pytest.mark.slow
def test_a_recurrent_network_has_signed_states(planted_lstm, tmp_path):
    from planted_lstm import NOUNS, VERBS

    rng = np.random.default_rng(0)
    words = [*NOUNS[:4], *(f"{noun}s" for noun in NOUNS[:4]), *VERBS[:4], "the", "and", "."]
    texts = [" ".join(rng.choice(words, 9)) for _ in range(200)]
    db = gloss(planted_lstm, texts, tmp_path / "run.duckdb")
    first = "SELECT string, glosses.r > 0.95 FROM gloss_terms JOIN glosses USING (layer, unit)"
    lower = load_model(planted_lstm).default_layers[0]
    assert query(db, f"{first} WHERE layer = ? AND unit = 2 AND rank = 1", lower) == [('"."', True)]
    assert query(db, "SELECT min(list_min(activations)) < -0.5 FROM gloss_examples") == [(True,)]
    assert query(db, "FROM gloss_terms WHERE kind = 'before'") == []


@pytest.mark.slow
def test_a_translator(tmp_path):
    source, target = tmp_path / "source.txt", tmp_path / "target.txt"
    source.write_text("\n".join(TEXTS))
    target.write_text("\n".join(text.upper() for text in TEXTS))
    train_bytenet(source, target, tmp_path / "checkpoint", preset="tiny", epochs=1)
    model = export_model(tmp_path / "checkpoint", tmp_path / "model")
    db = gloss(model, source, tmp_path / "run.duckdb", targets=target)
    peaks = "SELECT DISTINCT text[start + 1 : stop] FROM peaks JOIN texts USING (text_id)"
    assert {word.lower() for (word,) in query(db, peaks)} <= {*map(str.lower, WORDS), ".", "!"}
    assert query(db, "SELECT median(r) > 0.5 FROM glosses") == [(True,)]


@pytest.fixture(scope="module")
def embedded(wide, tmp_path_factory):
    """A command, but for its --db, and its result in process."""
    folder = tmp_path_factory.mktemp("embedded")
    (folder / "corpus.txt").write_text("\n".join(small_corpus(600)))
    (folder / "labels.csv").write_text("layer,unit,label\nconv1,5,river")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(passes, "SHARD_SITES", SHARD_SITES)
        db = gloss(wide, folder / "corpus.txt", folder / "run.duckdb", labels=folder / "labels.csv")
    return ["gloss", wide, folder / "corpus.txt", "--labels", folder / "labels.csv"], db


def test_triton_gives_the_same_tables(triton, embedded, tmp_path, cli, monkeypatch):
    monkeypatch.setattr(passes, "SHARD_SITES", SHARD_SITES)
    command, expected = embedded
    assert cli(*command, "--triton", triton.address, "--db", tmp_path / "run.duckdb")[0] == 0
    assert_same_tables(tmp_path / "run.duckdb", expected)


@pytest.mark.ray
def test_ray_gives_the_same_tables(loopback_only, embedded, tmp_path):
    command, expected = embedded
    arguments = [*command, "--ray", "local", "--db", tmp_path / "run.duckdb"]
    done = subprocess.run(
        [sys.executable, "-c", WITH_SMALL_SHARDS, *arguments], capture_output=True
    )
    assert done.returncode == 0, done.stderr
    assert_same_tables(tmp_path / "run.duckdb", expected)
