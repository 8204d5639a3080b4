import os
from pathlib import Path

import hypothesis
import pytest

import unitgloss.common  # noqa: F401  (switches off calls home before a test imports a library)
from support import small_corpus, tiny_model
from unitgloss.cli.main import main
from unitgloss.jobs import explain

os.environ["HF_HUB_OFFLINE"] = "1"
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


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
