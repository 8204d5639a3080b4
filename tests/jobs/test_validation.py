"""Insertion, ablation and the untrained twin, held to PyTorch."""

import shutil
import subprocess
import sys
from dataclasses import replace

import duckdb
import numpy as np
import onnx
import pytest
import torch
from onnx import numpy_helper

import naive_evidence as naive
from classifier import LastState
from servers import Triton
from support import (
    ALPHABET,
    assert_same_rows,
    cnn_file,
    query,
    sample_rows,
    small_corpus,
    tiny_weights,
)
from unitgloss.common import UserError
from unitgloss.export import export_model, load_module
from unitgloss.jobs import explain, sweep, validate
from unitgloss.jobs.predictions import match_labels
from unitgloss.models.checkpoint import module_from_graph
from unitgloss.serving import trace
from unitgloss.serving.embedded import EmbeddedBackend
from unitgloss.serving.graphs.untrained import untrained_twin
from unitgloss.serving.inference import Ablation, Inference
from unitgloss.serving.model import load_model

N = 3


@pytest.fixture(scope="module")
def db(classifier, labelled_corpus, tmp_path_factory):
    db = tmp_path_factory.mktemp("validated") / "run.duckdb"
    return validate(explain(classifier.folder, labelled_corpus, db, parser="ngram"), texts=N)


@pytest.fixture
def copy(db, tmp_path):
    return shutil.copyfile(db, tmp_path / "run.duckdb")


def test_predictions(db, classifier):
    rows = query(
        db, "SELECT text, label, predicted, probabilities, loss FROM predictions NATURAL JOIN texts"
    )
    assert len(rows) == len(naive.texts_of(db))
    for text, label, predicted, probabilities, loss in rows:
        logs = classifier.run(text)[1]
        assert probabilities == pytest.approx(np.exp(logs), abs=1e-5)
        assert (predicted, loss) == (str(logs.argmax()), pytest.approx(-logs[int(label)], abs=1e-5))


def test_ablation_and_class_effects_equal_a_direct_computation(db, classifier, request):
    # While one connection is open, each query's own is quick.
    request.addfinalizer(duckdb.connect(db, read_only=True).close)
    activations, texts = naive.activations_of(db), naive.texts_of(db)
    labels = [int(label) for (label,) in query(db, "SELECT label FROM texts ORDER BY text_id")]

    def without(depth, units, text_id):
        means = {(depth, unit): activations[f"conv{depth}", unit].mean() for unit in units}
        return classifier.run(texts[text_id], means)[1]

    subjects = (
        "SELECT layer, unit, concept_id, units, contains, texts, loss_change, random_loss_change"
    )
    rows = query(db, f"{subjects} FROM _ablation")
    assert {row[1] is None for row in rows} == {row[4] for row in rows} == {True, False}
    for layer, unit, concept_id, units, contains, count, *changes in rows:
        depth = int(layer[-1])
        aligned = (
            "SELECT concept, kind FROM alignments WHERE layer = ? AND (unit = ? OR concept_id = ?)"
        )
        has = np.any([naive.has(texts, *c) for c in query(db, aligned, layer, unit, concept_id)], 0)
        trials = query(
            db,
            "SELECT text_id, random_units FROM _ablated WHERE (depth, contains) = (?, ?) "
            "AND (unit = ? OR concept_id = ?)",
            *(depth, contains, unit, concept_id),
        )
        assert 0 < count == len(trials) <= N
        effects, losses = [], []
        for text_id, control in trials:
            assert has[text_id] == contains
            assert len(control) == len(units) or len(units) > 3
            assert not set(control) & set(units)
            intact, *others = (without(depth, each, text_id) for each in ([], units, control))
            effects.append([intact - others[0], np.exp(intact) - np.exp(others[0])])
            losses.append([(intact - other)[labels[text_id]] for other in others])
        assert changes[0] == pytest.approx(np.mean(losses, 0)[0], abs=1e-5)
        assert changes[1] == (pytest.approx(np.mean(losses, 0)[1], abs=1e-5) if control else None)
        if contains and unit is not None:
            logit, probability = np.mean(effects, 0)
            found = "SELECT logit, probability FROM class_effects WHERE (layer, unit) = (?, ?)"
            np.testing.assert_allclose(
                query(db, f"{found} ORDER BY class", layer, unit),
                np.stack([logit - logit.mean(), probability], 1),
                atol=1e-5,
            )


def test_insertion_equals_a_direct_computation(db, classifier):
    activations, texts = naive.activations_of(db), naive.texts_of(db)
    order = [text_id for (text_id,) in query(db, "SELECT text_id FROM _draws ORDER BY draw")]
    rows = query(db, "SELECT * EXCLUDE (concept_id) FROM insertion NATURAL JOIN concepts")
    assert len(rows) > 30
    for layer, unit, *found, concept, kind in rows:
        has, values, changes = naive.has(texts, concept, kind), activations[layer, unit], []
        for text_id in [text_id for text_id in order[: 10 * N] if not has[text_id]][:N]:
            words = texts[text_id].split()
            words.insert(len(words) // 2, concept)
            changes.append(
                classifier.run(" ".join(words))[0][int(layer[-1])][unit] - values[text_id]
            )
        mean, raised = np.mean(changes), np.mean(np.greater(changes, 0))
        assert found == pytest.approx([len(changes), mean, mean / values.std(), raised], abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("layer", ["block0", "block2", "block3"])
def test_the_bundled_model_loses_the_units_that_pytorch_does(layer):
    model, module = load_model("vdcnn_dbpedia"), load_module("vdcnn_dbpedia")
    texts, units = ["A river in Wales.", "An album by Ann R"], np.array([[1, 24], [5, 60]])
    ablation = Ablation(
        model.select_layers(layer),
        np.repeat([0, 1], 2),
        np.zeros(4, int),
        units.ravel(),
        np.full(4, 2.0),
    )
    inference = Inference(model, EmbeddedBackend(model, 1))
    found = inference.predict(texts, ablation=ablation)

    def ablate(_module, _inputs, output):
        output[np.arange(2)[:, None], units] = 2

    module.blocks()[layer].register_forward_hook(ablate)
    with torch.no_grad():
        expected = module(torch.from_numpy(inference.encode(texts).ids).reshape(2, -1)).numpy()
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert np.abs(found - inference.predict(texts)).max() > 1e-2


def test_a_twin_keeps_no_weight_and_is_normalised_on_the_corpus():
    model, texts = load_model("vdcnn_dbpedia"), [row["text"][:64] for row in sample_rows()[::20]]
    twin = untrained_twin(model, texts, seed=0)
    assert twin.hash == untrained_twin(model, texts, 0).hash != untrained_twin(model, texts, 1).hash
    graph = twin.stored_graph()
    stored = {each.name: each for each in graph.graph.initializer}
    for node in graph.graph.node:  # back to the names that PyTorch gives the statistics
        if node.op_type == "BatchNormalization":
            for place, name in ((3, "running_mean"), (4, "running_var")):
                stored[node.input[place]].name = node.input[1].removesuffix("weight") + name
    graph = type(graph)(graph={"initializer": list(stored.values())})
    module, trained = module_from_graph(graph, model.origin), load_module("vdcnn_dbpedia")
    for (name, ours), theirs in zip(module.named_parameters(), trained.parameters(), strict=True):
        if ours.ndim > 1:
            assert abs(np.corrcoef(ours.detach().ravel(), theirs.detach().ravel())[0, 1]) < 0.1
        else:
            assert torch.all(ours == name.endswith("weight")), name

    normalised = []
    for layer in module.convolutions().values():
        layer.norm.register_forward_hook(lambda *call: normalised.append(call[2].clone()))
    with torch.no_grad():
        module(torch.from_numpy(model.tokenizer.encode(texts, 64).ids).reshape(-1, 64))
    for values in normalised:
        np.testing.assert_allclose(values.mean((0, 2)), 0, atol=1e-3)
        np.testing.assert_allclose(values.var((0, 2), unbiased=False), 1, atol=1e-2)


def test_a_twin_keeps_a_one_hot_table_and_redraws_a_planted_filter(tiny, tmp_path):
    size = len(ALPHABET) + 2
    file = cnn_file(tmp_path / "a.onnx", np.eye(size), (np.eye(4, size)[:, :, None], np.ones(4), 0))
    model = replace(load_model(tiny), graph_bytes=file.read_bytes())
    graph = untrained_twin(model, ["abc"], seed=0).stored_graph().graph
    embedding, weight, bias = map(numpy_helper.to_array, graph.initializer)
    assert np.array_equal(embedding, np.eye(size))
    assert (np.count_nonzero(weight), np.count_nonzero(bias)) == (weight.size, 0)


def test_the_twins_scores_are_those_of_the_same_job_on_it(db, labelled_corpus, tmp_path, cli):
    own = explain(db.with_name("run.twin"), labelled_corpus, tmp_path / "a.duckdb", parser="ngram")
    figures = "SELECT layer, unit, replicate, auc, verdict FROM {} ORDER BY ALL"
    expected = query(own, figures.format("selectivity NATURAL JOIN evidence"))
    assert_same_rows(query(db, figures.format("twin")), expected)
    assert expected != query(db, figures.format("selectivity NATURAL JOIN evidence"))
    assert "supported in twin" in cli("show", db)[1]
    assert "pushes up the logit of" in cli("show", db, "conv1", 0)[1]


def test_new_labels_clear_what_was_found_for_the_old(copy, classifier, labelled_corpus):
    explain(classifier.folder, labelled_corpus, copy, parser="ngram", top_m=1)
    for table in ("twin", "insertion", "ablation", "group_ablation", "class_effects"):
        assert query(copy, f"FROM {table}") == []
    validate(copy, checks="insertion", texts=1)
    assert query(
        copy, "SELECT max(texts), count(*) = count(DISTINCT (layer, unit)) FROM insertion"
    ) == [(1, True)]
    validate(copy, checks="insertion", texts=2)
    assert query(copy, "SELECT max(texts) FROM insertion") == [(2,)]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [(["b", "A"], [[1, 0]]), (["0", "2"], [[0, 2]]), (["1", "3"], [[0, 2]]), (["a", "x"], [])],
)
def test_labels_name_classes_by_name_or_number(labels, expected, tiny):
    model = replace(load_model(tiny), classes=("a", "B", "c"))
    assert [list(way.values()) for way in match_labels(labels, model)] == expected


@pytest.mark.parametrize("first", [0, 1])
def test_numbers_that_could_count_from_0_or_1_follow_the_predictions(first, classifier, tmp_path):
    predicted = {text: classifier.run(text)[1].argmax() for text in small_corpus(60)}
    rows = [f"{text},{n + first}\n" for text, n in predicted.items() if n + first in (1, 2)]
    (tmp_path / "a.csv").write_text("text,label\n" + "".join(rows))
    db = explain(classifier.folder, tmp_path / "a.csv", tmp_path / "a.duckdb", parser="ngram")
    validate(db, checks="ablation", texts=1)
    assert query(db, "SELECT DISTINCT class = predicted FROM _predictions") == [(True,)]


@pytest.mark.slow
def test_a_recurrent_unit_is_ablated_in_the_last_state_and_its_twin_keeps_nothing(tmp_path, capsys):
    module = LastState()
    folder = export_model(module, tmp_path / "model", alphabet=ALPHABET, lowercase=True)
    model, texts = load_model(folder), ["a river", "an oslo"]
    inference = Inference(model, EmbeddedBackend(model, 1))
    indices = np.array([0, 1]), np.zeros(2, int), np.array([1, 7])
    found = inference.predict(
        texts, ablation=Ablation(model.select_layers("lstm"), *indices, np.ones(2))
    )
    module.dense.register_forward_pre_hook(
        lambda _, inputs: inputs[0].scatter(1, torch.tensor([[1], [7]]), 1.0)
    )
    expected = module(torch.from_numpy(inference.encode(texts).ids).reshape(2, -1))
    np.testing.assert_allclose(found, expected.detach(), atol=1e-5)

    db = explain(folder, small_corpus(20), tmp_path / "a.duckdb", parser="ngram", layers="all")
    validate(db, checks="ablation", texts=1)
    assert "does not go through idle" in capsys.readouterr().err
    assert query(db, "SELECT DISTINCT layer FROM ablation") == [("lstm",)]

    fresh = untrained_twin(model, texts, 0).graph_bytes
    for name, weight in module.named_parameters():
        assert weight.detach().numpy().ravel()[:2].tobytes() not in fresh, name


def test_only_its_own_earlier_twin_is_replaced(classifier, finished_run, tmp_path):
    db, twin_db = tmp_path / "a.duckdb", tmp_path / "a.twin.duckdb"

    def check_on(count):
        explain(classifier.folder, small_corpus(count), db, parser="ngram", overwrite=True)
        validate(db, checks="twin")

    check_on(5)
    check_on(6)
    assert query(twin_db, "SELECT count(*) FROM texts") == [(6,)]
    shutil.copyfile(finished_run, twin_db)
    with pytest.raises(UserError, match="--overwrite"):
        check_on(7)
    assert twin_db.read_bytes() == finished_run.read_bytes()


def test_a_model_with_no_classes_is_checked_without_ablation(finished_run, tiny, tmp_path, cli):
    db = shutil.copyfile(finished_run, tmp_path / "run.duckdb")
    status, _, error = cli("validate", db, "--model", tiny, "--texts", 1)
    assert status == 0
    assert "Ablation is left out" in error
    assert query(db, "SELECT count(*) FROM twin") == [(16,)]


def test_mistakes_are_named_and_lose_nothing(copy, finished_run, classifier, tiny, tmp_path):
    swept = sweep(tiny, small_corpus(5), tmp_path / "swept.duckdb")
    moved = tmp_path / "far" / "away" / "run.duckdb"
    moved.parent.mkdir(parents=True)
    shutil.copyfile(finished_run, moved)
    (moved.parent / "run.twin").write_text("mine")
    for message, file, options in [
        ("not finished", swept, {}),
        ("needs its model", moved, {}),
        ("not the model", copy, {"model": tiny}),
        ('no check "twins"', copy, {"checks": "twins"}),
        ("go with --corpus", copy, {"limit": 5}),
        ("Ablation cannot run", moved, {"model": tiny, "checks": "ablation"}),
        ("holds something else", moved, {"model": tiny, "checks": "twin"}),
    ]:
        with pytest.raises(UserError, match=message):
            validate(file, **options)
    assert (moved.parent / "run.twin").read_text() == "mine"


@pytest.mark.parametrize("where", ["triton", pytest.param("ray", marks=pytest.mark.ray)])
def test_triton_and_ray_give_the_same(
    where, db, classifier, labelled_corpus, loopback_only, tmp_path
):
    other = explain(classifier.folder, labelled_corpus, tmp_path / "run.duckdb", parser="ngram")
    if where == "ray":
        command = ["-m", "unitgloss.cli", "validate", other, f"--texts={N}", "--ray=local"]
        subprocess.run([sys.executable, *command], check=True, timeout=300)
    else:
        with Triton(classifier.folder.parent) as server:
            validate(other, texts=N, triton=server.address)
            here, there = (
                trace(classifier.folder, "A young river", layer="conv1", unit=2, triton=address)
                for address in (None, server.address)
            )
        assert here["activation"].to_pylist() == pytest.approx(there["activation"].to_pylist())
    for table in ("insertion", "ablation", "class_effects", "twin"):
        rows = f"FROM {table} ORDER BY ALL"
        assert_same_rows(query(other, rows), query(db, rows), table)


@pytest.mark.slow
def test_a_text_too_short_for_the_head_is_padded_for_it_alone(tmp_path):
    graph = onnx.load(file := cnn_file(tmp_path / "kmax.onnx", *tiny_weights()))
    for name, value in (("k", [8]), ("axes", [2])):
        graph.graph.initializer.append(numpy_helper.from_array(np.array(value), name))
    graph.graph.node.append(onnx.helper.make_node("TopK", ["x2", "k"], ["top", "places"]))
    graph.graph.node.append(
        onnx.helper.make_node("ReduceSum", ["top", "axes"], ["out"], keepdims=0)
    )
    graph.graph.output[0].name = "out"
    onnx.save(graph, file)
    folder = export_model(file, tmp_path / "kmax", alphabet=ALPHABET)
    assert (load_model(folder).min_length, load_model(folder).min_head_length) == (1, 8)
    db = validate(explain(folder, ["hi", "a long river"], tmp_path / "a.duckdb"), checks="ablation")
    assert query(db, "SELECT count(loss) FROM predictions") == [(2,)]


def test_an_unchanged_second_corpus_is_not_swept_again(classifier, tmp_path, capsys):
    def job(**options):
        return explain(classifier.folder, small_corpus(30), db, parser="ngram", **options)

    def check(texts):
        capsys.readouterr()
        validate(db, checks="none", corpus=iter(texts))
        stages = {line.split(":")[0] for line in capsys.readouterr().err.splitlines()}
        assert query(db, "SELECT count(*) FROM second_evidence") == [(16,)]
        return stages & {"sweep", "second_corpus"}

    db, second = tmp_path / "a.duckdb", small_corpus(20, seed=1)
    job()
    assert check(second) == {"sweep", "second_corpus"}
    assert check(second) == set()
    job(top_m=1)
    assert check(second) == {"second_corpus"}
    assert check(second[:10]) == {"sweep", "second_corpus"}
    for _ in range(2):  # a corpus that was refused does not count as judged
        with pytest.raises(UserError, match="Every text"):
            check(small_corpus(5))


@pytest.mark.parametrize("folder", [False, True])
def test_a_file_in_a_checks_way_is_refused_in_validates_own_flags(
    copy, classifier, finished_run, folder
):
    in_the_way = copy.with_name("run.second.duckdb")
    in_the_way.mkdir() if folder else shutil.copyfile(finished_run, in_the_way)
    with pytest.raises(UserError, match=r"run\.second\.duckdb .* Move it") as refusal:
        validate(copy, checks="none", corpus=["another text"], model=classifier.folder)
    assert "--db" not in str(refusal.value)
    assert ("--overwrite" in str(refusal.value)) != folder


def test_a_second_corpus_needs_the_runs_own_preprocess(classifier, tmp_path):
    def job(preprocess, **options):
        texts = [text.lower() for text in small_corpus(20)]
        return explain(
            classifier.folder, texts, db, parser="ngram", preprocess=preprocess, **options
        )

    def check(preprocess):
        validate(db, checks="none", corpus=small_corpus(9, seed=1), preprocess=preprocess)

    db = tmp_path / "a.duckdb"
    job(str.lower)
    for other, cause in ((None, "with --preprocess"), (str.strip, "another --preprocess")):
        with pytest.raises(UserError, match=cause):
            check(other)
    check(str.lower)
    job(None)  # which gives the same texts, so the run goes on
    with pytest.raises(UserError, match="without --preprocess"):
        check(str.lower)


def test_the_runs_that_a_replaced_run_left_are_replaced_too(classifier, tmp_path):
    db = tmp_path / "a.duckdb"
    for layers, second in (("conv0", 9), ("conv1", 9), ("conv1", 7)):
        job = classifier.folder, small_corpus(12), db
        explain(*job, parser="ngram", layers=layers, overwrite=True)
        validate(db, checks="twin", corpus=small_corpus(second, seed=1))
        assert query(tmp_path / "a.second.duckdb", "SELECT count(*) FROM texts") == [(second,)]
        for table in ("second_evidence", "twin"):
            assert query(db, f"SELECT DISTINCT layer FROM {table}") == [(layers,)]
