"""Training VDCNN, and the bundled model."""

import random

import pytest
import torch
from safetensors.torch import load_file

from support import WORDS, sample_rows
from unitgloss.common import UserError
from unitgloss.export import load_module
from unitgloss.models import train_vdcnn, training_loop
from unitgloss.models.checkpoint import Checkpoint
from unitgloss.models.vdcnn import training
from unitgloss.models.vdcnn.labelled_corpus import Labelled
from unitgloss.models.vdcnn.network import VDCNN
from unitgloss.models.vdcnn.training import accuracy
from unitgloss.serving.model import BUNDLED, load_model
from unitgloss.text.corpus import read_corpus
from unitgloss.text.files.columns import Columns


def marked_corpus(path, count, seed=0):
    """Class 10 has "zzz" in it, and class 2 has "qqq"."""
    rng = random.Random(seed)
    rows = [rng.choice([("10", "zzz"), ("2", "qqq")]) for _ in range(count)]
    lines = [f"{label},{rng.choice(WORDS)} {mark} {rng.choice(WORDS)}\n" for label, mark in rows]
    path.write_text("label,text\n" + "".join(lines))
    return path


@pytest.mark.parametrize("depth", [9, 17, 29])
def test_depth_counts_the_convolutions(depth):
    assert sum(isinstance(m, torch.nn.Conv1d) for m in VDCNN(10, 2, depth).modules()) == depth


@pytest.mark.slow
def test_the_command_learns_a_task_and_names_its_classes(tmp_path, cli):
    train, test = marked_corpus(tmp_path / "a.csv", 300), marked_corpus(tmp_path / "b.csv", 50, 1)
    (tmp_path / "names.txt").write_text("two\nten\n")
    options = ["--epochs", 3, "--batch-size", 16, "--class-names", tmp_path / "names.txt"]
    status, out, error = cli(
        "train", "vdcnn", train, "--test", test, *options, "--out", tmp_path / "c"
    )
    assert status == 0
    assert "test accuracy: 100.00%" in out
    assert "epoch 3/3" in error
    checkpoint = Checkpoint.load(tmp_path / "c")
    ids = torch.from_numpy(checkpoint.tokenizer.encode(["old zzz film"], 99).ids)
    assert checkpoint.classes[checkpoint.module(ids[None]).argmax()] == "ten"


@pytest.mark.slow
def test_interrupted_training_resumes_to_the_same_weights(tmp_path, monkeypatch):
    corpus = marked_corpus(tmp_path / "a.csv", 48)

    def weights(name, **options):
        train_vdcnn(corpus, tmp_path / name, epochs=2, batch_size=16, **options)
        return load_file(tmp_path / name / "weights.safetensors")["stem.conv.weight"]

    uninterrupted = weights("whole")
    assert not torch.equal(weights("reseeded", seed=1), uninterrupted)

    steps = []

    def loss_or_interrupt(*arguments, **options):
        steps.append(None)
        if len(steps) == 5:  # in the middle of the second epoch
            raise KeyboardInterrupt
        return torch.nn.functional.cross_entropy(*arguments, **options)

    monkeypatch.setattr(training, "cross_entropy", loss_or_interrupt)
    monkeypatch.setattr(training_loop, "SECONDS_BETWEEN_SAVES", 0)
    with pytest.raises(KeyboardInterrupt):
        weights("resumed")
    assert torch.equal(weights("resumed"), uninterrupted)
    assert len(steps) == 6 + 1
    with pytest.raises(UserError, match="another depth"):
        weights("resumed", depth=17)
    (tmp_path / "resumed" / "training_state.safetensors").unlink()
    with pytest.raises(UserError, match="finished checkpoint"):
        weights("resumed", depth=17)


@pytest.mark.slow
def test_training_stops_early_with_its_best_weights(tmp_path):
    module, scores, weights = torch.nn.Linear(1, 1), iter([0.1, 0.9, 0.5, 0.6, 1.0]), []

    def validate():
        weights.append(module.weight.item())
        return next(scores)

    history = training_loop.fit(
        module,
        torch.optim.SGD(module.parameters(), 0.1),
        batches=lambda _: [torch.ones(1, 1)],
        loss=lambda batch: module(batch).sum(),
        validate=validate,
        recipe={},
        directory=tmp_path,
        epochs=9,
        patience=2,
        seed=0,
    )
    assert history == [0.1, 0.9, 0.5, 0.6]
    assert module.weight.item() == weights[1] != weights[3]


def test_mistakes_are_named(tmp_path, corpus, cli):
    labelled = marked_corpus(tmp_path / "a.csv", 9)
    for arguments, message in [
        ([corpus], "--label-column"),
        ([labelled, "--device", "abacus"], "Cannot train on --device abacus"),
        ([labelled, "--class-names", corpus], "names 80 classes, but the corpus has 2"),
        ([labelled, "--epochs", 0], "--epochs must be at least 1"),
    ]:
        status, _, error = cli("train", "vdcnn", *arguments, "--out", tmp_path / "out")
        assert status == 2, error
        assert message in error


def bundled_accuracy(data, labels):
    tokens = load_model("vdcnn_dbpedia").tokenizer.encode(data.texts, 1014)
    return accuracy(load_module("vdcnn_dbpedia"), tokens, data.targets(labels))


def test_the_bundled_model_is_small_and_knows_its_classes():
    files = [file for file in (BUNDLED / "vdcnn_dbpedia").rglob("*") if file.is_file()]
    assert sum(file.stat().st_size for file in files) <= 8_000_000
    rows = sample_rows()
    data = Labelled([row["text"] for row in rows], [row["label"] for row in rows])
    assert len(set(data.texts)) >= 560
    assert bundled_accuracy(data, load_model("vdcnn_dbpedia").classes) > 0.8


def test_the_bundled_model_scores_at_least_93_percent(shared_data):
    rows = read_corpus(shared_data / "dbpedia14" / "test.csv.gz", Columns(text=(3,)))
    data = Labelled.from_rows(rows)
    assert len(data.texts) == 7600
    assert bundled_accuracy(data, data.distinct_labels()) >= 0.93
