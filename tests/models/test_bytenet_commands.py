"""Training, translating with, exporting and explaining a tiny ByteNet."""

import csv
import random
from xml.etree import ElementTree

import numpy as np
import pytest
import sacrebleu
import torch

from servers import Triton
from support import assert_same_tables, query
from triton_configs import checked_repository
from unitgloss.export import export_model, load_module
from unitgloss.jobs import sweep
from unitgloss.models import train_bytenet, training_loop
from unitgloss.models.bytenet.translation import score
from unitgloss.models.checkpoint import Checkpoint
from unitgloss.serving.graphs import Graph
from unitgloss.serving.model import load_model
from unitgloss.serving.session import Session

pytestmark = pytest.mark.slow

DICTIONARY = {"one": "Eins", "two": "Zwei", "red": "grün", "cow": "Rind", "big": "groß"}


def write_pairs(stem, count, seed=0):
    """A language that is translated word by word."""
    rng = random.Random(seed)
    lines = [rng.choices(list(DICTIONARY), k=rng.randint(4, 6)) for _ in range(count)]
    english, german = stem.with_suffix(".en"), stem.with_suffix(".de")
    english.write_text("".join(" ".join(words) + "\n" for words in lines))
    german.write_text("".join(" ".join(map(DICTIONARY.get, w)) + "\n" for w in lines), "utf-8")
    return english, german


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bytenet")
    pairs = write_pairs(folder / "train", 600)
    train_bytenet(*pairs, folder / "checkpoint", preset="tiny", epochs=4, learning_rate=0.02)
    return folder / "checkpoint"


@pytest.fixture(scope="module")
def exported(checkpoint):
    return export_model(checkpoint, checkpoint.with_name("model"))


def test_it_learns_to_translate_line_by_line(checkpoint, tmp_path, cli):
    (tmp_path / "in").write_text("big red cow one two\n\ntwo two big cow\n")
    status, out, _ = cli("translate", checkpoint, tmp_path / "in")
    assert (status, out) == (0, "groß grün Rind Eins Zwei\n\nZwei Zwei groß Rind\n")


def test_references_give_scores_beside_those_of_shuffled_sources(checkpoint, tmp_path, cli):
    english, german = write_pairs(tmp_path / "test", 40, seed=1)
    names, _, values = cli("translate", checkpoint, english, "--references", german)[1].splitlines()
    scores = dict(zip(names.split(), map(float, values.split()), strict=True))
    assert scores["bleu"] > 95 > 20 > scores["shuffled_bleu"]
    assert scores["chrf"] > 95 > 60 > scores["shuffled_chrf"]


def test_scores_are_sacrebleus_and_shuffling_moves_every_line():
    texts = ["Ein Hund rennt über das Feld.", "Zwei Kinder spielen im tiefen Schnee"]
    references = ["Ein Hund rennt über die Wiese.", "Zwei Kinder spielen im Schnee."]
    assert score(texts, references) == {
        "bleu": sacrebleu.corpus_bleu(texts, [references]).score,
        "chrf": sacrebleu.corpus_chrf(texts, [references]).score,
        "shuffled_bleu": sacrebleu.corpus_bleu(texts[::-1], [references]).score,
        "shuffled_chrf": sacrebleu.corpus_chrf(texts[::-1], [references]).score,
    }


@pytest.mark.parametrize(("batch", "length", "target_length"), [(1, 1, 1), (3, 7, 30), (2, 333, 5)])
def test_layers_and_loss_match_pytorch(checkpoint, exported, batch, length, target_length):
    module, model = Checkpoint.load(checkpoint).module.requires_grad_(False), load_model(exported)
    rng = np.random.default_rng(length)
    tokens = rng.integers(1, model.tokenizer.size, (batch, length))
    target = rng.integers(1, model.target_tokenizer.size, (batch, target_length))
    means = []
    for block in module.encoder.blocks:
        for layer in (block.down, block.dilated, block.up, block):
            layer.register_forward_hook(lambda _, __, output: means.append(output.mean(1)))
    loss = module(torch.from_numpy(tokens), torch.from_numpy(target))

    names = ("conv0", "conv1", "conv2", "block0", "conv3", "conv4", "conv5", "block1")
    assert tuple(layer.name for layer in model.layers) == names
    layers = Session(Graph(names).derive(model).SerializeToString())({"tokens": tokens})
    for name, expected in zip(names, means, strict=True):
        np.testing.assert_allclose(layers[name], expected, atol=1e-4)
    found = Session(model.graph_bytes)({"tokens": tokens, "target": target})
    np.testing.assert_allclose(found["loss"], loss, atol=1e-4)


def test_the_module_comes_back_from_the_stored_graph(checkpoint, exported):
    expected = Checkpoint.load(checkpoint).module.state_dict()
    torch.testing.assert_close(load_module(exported).state_dict(), expected, rtol=0, atol=0)


def test_explain_finds_concepts_in_each_block(exported, tmp_path, cli):
    english, _ = write_pairs(tmp_path / "corpus", 30)
    db = tmp_path / "run.duckdb"
    assert cli("explain", exported, english, "--parser", "ngram", "--db", db)[0] == 0
    units = query(db, "SELECT layer, count(DISTINCT unit) FROM alignments GROUP BY 1 ORDER BY 1")
    assert units == [("block0", 32), ("block1", 32)]


def test_a_translators_configurations_fit_and_a_gpu_gets_packed_graphs(exported, tmp_path):
    assert checked_repository(exported, tmp_path, "cuda") > {".ablating", ".first2.packed"}


def test_triton_serves_a_graph_that_has_two_inputs(exported, loopback_only, tmp_path):
    english, _ = write_pairs(tmp_path / "corpus", 10)
    with Triton(exported) as server:  # only the stored graph has every layer
        served = sweep(
            exported, english, tmp_path / "a.duckdb", layers="all", triton=server.address
        )
    assert_same_tables(served, sweep(exported, english, tmp_path / "b.duckdb", layers="all"))


def test_the_depth_study_tabulates_plots_and_resumes(tmp_path, cli, monkeypatch):
    train, test = write_pairs(tmp_path / "train", 40), write_pairs(tmp_path / "test", 5, seed=1)
    study = ["depths", *train, "--test", *test, "--preset=tiny", "--epochs=1", "--out", tmp_path]
    assert cli(*study, "--depths", 3)[0] == 0
    [first] = csv.DictReader((tmp_path / "depths.csv").read_text().splitlines())

    epochs = []
    monkeypatch.setattr(training_loop, "_save", lambda path, *_: epochs.append(path.parent.name))
    assert cli(*study, "--depths", "3,1")[0] == 0
    rows = list(csv.DictReader((tmp_path / "depths.csv").read_text().splitlines()))
    assert (epochs, rows[0]["depth"], rows[1]) == (["depth1"], "1", first)
    assert len(Checkpoint.load(tmp_path / "depth3").module.blocks()) == 3
    assert {"BLEU", "chrF"} <= set(ElementTree.parse(tmp_path / "depths.svg").getroot().itertext())


def test_no_epochs_give_an_untrained_model_and_unfit_pairs_are_counted(tmp_path, cli):
    (tmp_path / "en").write_text(f"ab\nab\nlost\n{'x' * 1025}\nCa\nbeyond the limit\n")
    (tmp_path / "de").write_text("xyz\nxyz\n\nlong\nzzy\nw\n")
    files = [tmp_path / "en", tmp_path / "de", "--out", tmp_path / "c"]
    status, out, error = cli("train", "bytenet", *files, "--epochs=0", "--limit=2")
    assert (status, out) == (0, "")
    assert "1 repeated, 1 with a blank side, 1 over 1,024 characters" in error
    untrained = Checkpoint.load(tmp_path / "c")
    assert (untrained.tokenizer.alphabet, untrained.target_tokenizer.alphabet) == ("Cab", "xyz")
    assert untrained.module.stretch == 150


def test_mistakes_are_named_before_anything_is_written(checkpoint, tmp_path, cli):
    english, german = write_pairs(tmp_path / "nine", 9)
    one, out = write_pairs(tmp_path / "one", 1), ["--out", tmp_path / "out"]
    reckless = ["--learning-rate=1e30", "--batch-size=1"]
    for arguments, message in [
        (["train", "bytenet", english, one[1], *out], "has 9 lines"),
        (["train", "bytenet", *one, *out], "two or more pairs"),
        (["train", "bytenet", english, german, "--encoder-depth=0", *out], "at least 1"),
        (["train", "bytenet", english, german, "--out", checkpoint], "another corpus"),
        (["train", "bytenet", english, german, *reckless, *out], "diverged"),
        (["translate", checkpoint, english, "--references", one[1]], "has 9 lines"),
        (["translate", tmp_path, english], "no finished training"),
        (["depths", english, german, "--test", english, one[1], *out], "has 9 lines"),
        (["depths", english, german, "--test", *one, "--depths", "2,0", *out], "at least 1"),
    ]:
        status, _, error = cli(*arguments)
        assert status == 2, error
        assert message in error
    assert not (tmp_path / "out").exists()
