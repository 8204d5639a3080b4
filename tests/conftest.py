import environment  # noqa: F401

# isort: split
import warnings
from pathlib import Path

import hypothesis
import numpy as np
import pytest

from awkward_runs import awkward_run
from browser import chromium, watched_page
from classifier import Classifier
from marked_classifier import audit
from servers import Triton, enter_loopback_only_network
from support import ALPHABET, small_corpus, tiny_model
from unitgloss.cli.main import main
from unitgloss.jobs import explain
from unitgloss.jobs.engine.stage import DriverStage, ShardedStage
from unitgloss.serving.triton.binary import find_binary

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

# A test that uses one of these fixtures, directly or through another, gets its marker.
MARKERS = {
    "audited": "slow",
    "bucket": "slow",
    "causal": "slow",
    "planted_gpt": "slow",
    "shared_data": "slow",
    "wide_job": "slow",
    "browser": "browser",
    "triton": "triton",
}


@pytest.hookimpl(tryfirst=True)  # before -m selects by marker
def pytest_collection_modifyitems(items):
    for item in items:
        for fixture in MARKERS.keys() & set(item.fixturenames):
            item.add_marker(MARKERS[fixture])
        # Only Ray, Triton and the S3 server need a network of their own.
        is_other = "bucket" in item.fixturenames or item.get_closest_marker("ray")
        if "loopback_only" in item.fixturenames and not is_other:
            item.add_marker("triton")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real corpora in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A model directory: two random convolutions of 6 and 10 units, on lower-cased characters."""
    return tiny_model(tmp_path_factory.mktemp("models") / "tiny")


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "corpus.txt"
    path.write_text("\n".join(small_corpus(80)) + "\n", "utf-8")
    return path


@pytest.fixture(scope="session")
def finished_run(tiny, corpus, tmp_path_factory):
    """Not to be changed. Copy it first."""
    return explain(tiny, corpus, tmp_path_factory.mktemp("run") / "run.duckdb", parser="ngram")


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and returns its status, output and error output."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def loopback_only():
    """Triton and Ray run with no route to another host. Setting Triton up comes first."""
    find_binary()
    if not enter_loopback_only_network():
        warnings.warn(
            "no network namespace can be made: Triton and Ray run without one", stacklevel=1
        )


@pytest.fixture(scope="session")
def wide(tmp_path_factory):
    """A model wide enough for every derived graph: 64 and 96 units."""
    normal = np.random.default_rng(0).normal
    first = (normal(0, 0.2, (64, 8, 3)), normal(0, 0.1, 64), 1)
    second = (normal(0, 0.1, (96, 64, 3)), normal(0, 0.1, 96), 1)
    weights = normal(size=(len(ALPHABET) + 2, 8)), first, second
    return tiny_model(tmp_path_factory.mktemp("repository") / "wide", weights=weights)


@pytest.fixture(scope="session")
def wide_job(wide, tmp_path_factory):
    """A command of many shards, but for its --db, and its result in process."""
    folder = tmp_path_factory.mktemp("wide")
    # Numbered: two orders of the same words can have the same mean, and rounding would rank them.
    texts = [f"{number} {text}" for number, text in enumerate(small_corpus(6000))]
    (folder / "corpus.txt").write_text("\n".join(texts))
    db = explain(wide, folder / "corpus.txt", folder / "run.duckdb", top_k=5)
    return ["explain", wide, folder / "corpus.txt", "--top-k=5"], db


@pytest.fixture(scope="session")
def triton(wide, loopback_only):
    with Triton(wide.parent) as server:
        yield server


@pytest.fixture(scope="session")
def classifier(tmp_path_factory):
    return Classifier(tmp_path_factory.mktemp("classifiers") / "classifier")


@pytest.fixture(scope="session")
def labelled_corpus(tmp_path_factory):
    path = tmp_path_factory.mktemp("labelled") / "corpus.csv"
    rows = [f"{number} {text},{number % 3}\n" for number, text in enumerate(small_corpus(120))]
    path.write_text("text,label\n" + "".join(rows), "utf-8")
    return path


@pytest.fixture(scope="module")
def browser():
    """For one file: Playwright keeps an event loop running, and Triton's tests change networks."""
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    with watched_page(browser) as opened:
        yield opened


@pytest.fixture
def no_figures(monkeypatch):
    """Charts take most of a small report's time."""
    monkeypatch.setattr("unitgloss.report.figures.writer.GROUPS", {})


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    """A run with markup, emoji and other scripts in its names and texts. Not to be changed."""
    return awkward_run(tmp_path_factory.mktemp("awkward"))


@pytest.fixture(scope="session")
def planted_lstm(tmp_path_factory):
    """A model directory: see planted_lstm.py."""
    from planted_lstm import WORDS, PlantedLstm
    from unitgloss.export import export_model

    return export_model(PlantedLstm(), tmp_path_factory.mktemp("lm") / "planted", tokenizer=WORDS)


@pytest.fixture(
    scope="session",
    params=[("gpt2", "onnx", False), ("opt", "onnx", True), ("gemma", "torch", True)],
    ids=lambda each: "-".join(each[:2]),
)
def causal(request, tmp_path_factory):
    """A tiny random language model: see causal_models.py. Two have special tokens."""
    from causal_models import Exported

    return Exported(tmp_path_factory.mktemp("causal"), *request.param)


@pytest.fixture(scope="session")
def planted_gpt(tmp_path_factory):
    """A GPT-2 of 2,000 neurons. After "of", its `unit` of ffn1 makes "south" beat "a"."""
    from causal_models import planted

    return planted(tmp_path_factory.mktemp("planted_gpt"))


@pytest.fixture(scope="session")
def audited(tmp_path_factory):
    """A `model` that has learnt a planted marker, its `corpus`, and their `db` with shortcuts."""
    return audit(tmp_path_factory.mktemp("audited"))


@pytest.fixture
def stages_run(monkeypatch):
    """The names of the stages that have run in this test, in order."""
    names = []
    for kind in (DriverStage, ShardedStage):

        def run(stage, *arguments, original=kind.run, **options):
            names.append(stage.name)
            original(stage, *arguments, **options)

        monkeypatch.setattr(kind, "run", run)
    return names
