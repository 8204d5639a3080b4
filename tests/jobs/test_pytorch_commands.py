"""Whole commands on the PyTorch runtime: in process, on Triton and on Ray."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

import factories
from architectures import save_model, tiny_model
from servers import BIN, Triton, descendants, running, wait_for
from support import ALPHABET, assert_same_rows, assert_same_tables, query, small_corpus
from unitgloss import diagnostics, jobs
from unitgloss.common import UserError
from unitgloss.export import export_model
from unitgloss.jobs.executors.ray_cluster import one_machine_settings
from unitgloss.report import report
from unitgloss.serving import trace
from unitgloss.serving.embeddings import token_embeddings
from unitgloss.serving.model import load_model

pytestmark = pytest.mark.slow
OPTIONS = {"parser": "ngram", "top_k": 3}
PAIRS = "good,bad\nThe river is old,The river and old\nAnn walked north,Ann north north\n"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """`classifier` is a factory's and `llama` a transformer. `onnx` has both on that runtime."""
    folder = tmp_path_factory.mktemp("pytorch")
    llama = save_model("llama", tiny_model("llama"), folder / "hf")
    letters = {"alphabet": ALPHABET, "lowercase": True, "max_length": 90}
    for runtime in ("torch", "onnx"):
        export_model(llama, folder / runtime / "llama", runtime=runtime)
        export_model(
            "factories:Convolutions", folder / runtime / "classifier", runtime=runtime, **letters
        )
    return folder


def classifier_run(model, corpus, db, **options):
    jobs.explain(model, corpus, db, **OPTIONS, **options)
    jobs.validate(db, checks="insertion,ablation", **options)
    return db


def scored(model, db, **options):
    (pairs := db.with_suffix(".csv")).write_text(PAIRS)
    diagnostics.score(model, pairs, db, **options)
    return np.array(query(db, "SELECT surprisal FROM surprisals ORDER BY item_id, variant, 1"))


@pytest.fixture(scope="module")
def expected(repository, labelled_corpus):
    """The classifier's validated run, on ONNX."""
    return classifier_run(
        repository / "onnx/classifier", labelled_corpus, repository / "run.duckdb"
    )


def test_a_classifiers_commands_give_what_they_give_on_onnx(
    repository, labelled_corpus, expected, tmp_path
):
    db = classifier_run(repository / "torch/classifier", labelled_corpus, tmp_path / "run.duckdb")
    assert query(db, "SELECT count(*) FROM ablation")[0][0] > 0
    assert_same_tables(db, expected)
    ours, onnx = (jobs.why(each, text="the old river") for each in (db, expected))
    assert ours.margin == pytest.approx(onnx.margin, abs=1e-4)
    assert [x["unit"] for x in ours.units] == [x["unit"] for x in onnx.units] != []

    jobs.validate(db, checks="twin")
    jobs.shortcuts(db, errors=2)
    assert len(jobs.study(db)["loss_effect"]) > 0
    assert query(db, "SELECT count(*) FROM twin") == [(16,)]
    report(db, tmp_path / "report")
    assert (tmp_path / "report" / "index.html").exists()


def test_a_language_model_is_scored_and_probed_as_on_onnx(repository, tmp_path):
    rows = [f"{text},{'long' if len(text) > 45 else 'short'}\n" for text in small_corpus(60)]
    (data := tmp_path / "lengths.csv").write_text("text,size\n" + "".join(rows))
    found = {}
    for runtime in ("torch", "onnx"):
        model, db = repository / runtime / "llama", tmp_path / f"{runtime}.duckdb"
        found[runtime] = scored(model, db)
        diagnostics.probe(model, data, db, targets="size")
    np.testing.assert_allclose(found["torch"], found["onnx"], atol=1e-4)
    scores = "SELECT layer, score, untrained IS NOT NULL FROM probe_scores ORDER BY ALL"
    assert query(tmp_path / "torch.duckdb", scores) == query(db, scores) != []
    with pytest.raises(UserError, match="has no gates or states"):
        diagnostics.decompose(repository / "torch/llama", "the old river", tmp_path / "d.duckdb")


def test_a_language_model_is_glossed_as_on_onnx(repository, tmp_path):
    runs = [tmp_path / "torch.duckdb", tmp_path / "onnx.duckdb"]
    for db in runs:
        jobs.gloss(repository / db.stem / "llama", small_corpus(150), db, layers="ffn0", terms=2)
    models = [load_model(repository / db.stem / "llama") for db in runs]
    np.testing.assert_array_equal(*map(token_embeddings, models))
    ours, onnx = (query(db, "SELECT unit, gloss, r FROM glosses ORDER BY unit") for db in runs)
    assert any(gloss for _, gloss, _ in ours)
    assert_same_rows(ours, onnx)


def test_triton_serves_one_copy_of_each_model(
    repository, labelled_corpus, expected, loopback_only, tmp_path
):
    paths = [Path(factories.__file__).parent, *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
    classifier, llama = repository / "torch/classifier", repository / "torch/llama"
    with Triton(repository / "torch", env=environment) as server:
        workers = [x for x in descendants(server.process) if "torch_worker" in "".join(x.cmdline())]
        assert len(workers) == 2
        there = {"triton": server.address}
        db = classifier_run(classifier, labelled_corpus, tmp_path / "run.duckdb", **there)
        assert_same_tables(db, expected)
        here = scored(llama, tmp_path / "here.duckdb")
        np.testing.assert_allclose(scored(llama, tmp_path / "s.duckdb", **there), here, atol=1e-4)
        runs = [
            jobs.sweep(llama, small_corpus(30), tmp_path / f"{len(x)}.duckdb", **x)
            for x in ({}, there)
        ]
        assert_same_tables(*runs)
        traces = [trace(llama, "old river", layer="ffn1", unit=2, **x) for x in ({}, there)]
        np.testing.assert_allclose(*(each["activation"] for each in traces), atol=1e-5)
        with pytest.raises(UserError, match="is not this classifier"):
            jobs.sweep(
                classifier, ["old river"], tmp_path / "x.duckdb", triton_model="llama", **there
            )
    wait_for(lambda: not running(workers))


@pytest.mark.ray
def test_ray_workers_build_the_model(
    repository, labelled_corpus, expected, loopback_only, tmp_path
):
    db, model = tmp_path / "run.duckdb", repository / "torch/classifier"
    command = ["explain", model, labelled_corpus, "--db", db, "--parser", "ngram", "--top-k", "3"]
    paths = [Path(factories.__file__).parent, *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    with tempfile.TemporaryDirectory() as home:  # short, as Ray keeps its sockets there
        settings = {"RAY_TMPDIR": home, "PYTHONPATH": os.pathsep.join(map(str, paths))}
        environment = os.environ | one_machine_settings(Path(home)) | settings
        subprocess.run([BIN / "unitgloss", *command, "--ray", "local"], env=environment, check=True)
    activations = "SELECT activation FROM activations ORDER BY layer, unit, text_id"
    np.testing.assert_allclose(query(db, activations), query(expected, activations), atol=1e-5)
