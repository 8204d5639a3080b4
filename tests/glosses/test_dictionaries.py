"""`gloss --dictionary` from end to end, against features that are worked out directly."""

import re
import shutil

import numpy as np
import pytest
import torch

from architectures import START, byte_pairs, hooked_layers, save_model, tiny_model
from dictionaries import FILES, changed_copy, gemma_scope
from support import ALPHABET, assert_same_tables, query, small_corpus
from support import tiny_model as tiny_cnn
from unitgloss import export_model, gloss, validate
from unitgloss.common import UserError
from unitgloss.serving import trace
from unitgloss.serving.dictionaries.files import find_weights
from unitgloss.serving.dictionaries.formats import read_dictionary
from unitgloss.serving.model import load_model

TEXTS = [f"{number} {text}" for number, text in enumerate(small_corpus(150))]
TOP_K = FILES / "sparsify" / "topk"


@pytest.fixture(scope="module")
def gpt2():
    return tiny_model("gpt2")


@pytest.fixture(scope="module")
def source(gpt2, tmp_path_factory):
    return save_model("gpt2", gpt2, tmp_path_factory.mktemp("saved"))


@pytest.fixture(scope="module")
def exported(source, tmp_path_factory):
    return export_model(source, tmp_path_factory.mktemp("models") / "gpt2", runtime="torch")


@pytest.fixture(scope="module")
def residuals(gpt2):
    """Each text's residual1, as [tokens, width]."""
    ids = (torch.tensor([[START, *byte_pairs(False).encode(text)]]) for text in TEXTS)
    return [hooked_layers("gpt2", gpt2, each)["residual1"][0].T[1:].numpy() for each in ids]


@pytest.fixture(scope="module")
def run(exported, tmp_path_factory):
    folder = tmp_path_factory.mktemp("features")
    rows = "".join(f"sae,{unit},the\n" for unit in range(24))
    (labels := folder / "labels.csv").write_text(f"layer,unit,label\n{rows}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("unitgloss.jobs.glosses.passes.SHARD_SITES", 700)
        patch.setattr("unitgloss.glosses.statistics.BLOCK", 10)
        return gloss(
            exported, TEXTS, folder / "run.duckdb", dictionary=f"sae={TOP_K}", labels=labels
        )


def held_out_texts(db):
    return [
        x for (x,) in query(db, "SELECT text_id FROM _gloss_texts WHERE key % 2 = 1 ORDER BY 1")
    ]


def test_peaks_density_and_labels_are_those_of_the_features(run, residuals):
    encoder = read_dictionary(find_weights(str(TOP_K))).encoder
    features = [encoder.values(each, np.arange(24)) for each in residuals]
    tops = np.sort([each.max(axis=0) for each in features], axis=0)[::-1]
    peaks = query(run, "SELECT unit, rank, activation FROM peaks WHERE layer = 'sae'")
    assert len(peaks) == np.count_nonzero(tops[:10])
    for unit, rank, activation in peaks:
        assert activation == pytest.approx(tops[rank - 1, unit], abs=1e-4)

    held_out = held_out_texts(run)
    values = np.concatenate([features[index] for index in held_out])
    density = [x for (x,) in query(run, "SELECT density FROM glosses ORDER BY unit")]
    np.testing.assert_allclose(density, (values > 0).mean(axis=0))
    holds = [
        any(start < m.end() and m.start() < stop for m in re.finditer(r"\bthe\b", TEXTS[index]))
        for index in held_out
        for start, stop in byte_pairs(False)(
            TEXTS[index], return_offsets_mapping=True
        ).offset_mapping
    ]
    scored = query(run, "SELECT unit, r FROM label_scores WHERE r IS NOT NULL")
    assert len(scored) == np.count_nonzero(values.any(axis=0)) > 8
    for unit, r in scored:
        assert r == pytest.approx(np.corrcoef(holds, values[:, unit])[0, 1], abs=1e-4)


def test_the_share_of_variance_is_over_the_fitting_texts(run, residuals):
    held_out = held_out_texts(run)
    x = np.concatenate([each for index, each in enumerate(residuals) if index not in held_out])
    output, _ = read_dictionary(find_weights(str(TOP_K))).reconstruct(x)
    share = 1 - np.square(x - output).sum() / np.square(x - x.mean(axis=0)).sum()
    [row] = query(run, "SELECT reads, sparse, positions, variance_explained FROM dictionaries")
    assert row == ("residual1", True, len(x), pytest.approx(share, abs=1e-4))


def test_a_poor_fit_is_warned_of_and_rare_features_are_counted(exported, tmp_path, cli):
    (corpus := tmp_path / "corpus.txt").write_text("\n".join(TEXTS[:40]))
    command = "gloss", exported, corpus, "--db", tmp_path / "run.duckdb", "--dictionary"
    whole = gemma_scope(tmp_path / "whole.npz", [*np.eye(8), *-np.eye(8), np.zeros(8)])
    status, _, notes = cli(*command, whole, "--layers", "residual0")
    notes = " ".join(notes.split())
    assert status == 0
    assert "reconstruct 100.0% of the variance of residual0" in notes and "Warning" not in notes
    assert re.search(r"of 17 features are too rare for this corpus: \d never fired", notes)
    assert "That is low" in cli(*command, FILES / "sae_lens" / "skip_transcoder")[2]


def test_the_files_content_decides_what_is_redone(run, exported, tmp_path, capsys):
    db, moved = shutil.copy(run, tmp_path), changed_copy("sparsify/topk/h.1", tmp_path)
    gloss(exported, TEXTS, db, dictionary=f"sae={moved}")
    assert "Replacing" not in capsys.readouterr().err
    changed = changed_copy("sparsify/topk/h.1", tmp_path / "other", k=1)
    gloss(exported, TEXTS, db, dictionary=f"sae={changed}")
    assert query(db, "SELECT firings <= 1 FROM dictionaries") == [(True,)]
    assert not query(db, "FROM label_scores")
    gloss(exported, TEXTS, db, layers="ffn0")
    assert not query(db, "FROM dictionaries")


def test_validate_finds_the_dictionary_again_unless_it_has_changed(exported, tmp_path, cli):
    folder = changed_copy("sparsify/topk/h.1", tmp_path)
    db = gloss(exported, TEXTS[:20], tmp_path / "run.duckdb", dictionary=folder)
    status, _, notes = cli("validate", db, "--checks", "twin")
    assert status == 0 and "no twin" in notes
    (folder / "cfg.json").write_text('{"k": 2}')
    assert "has changed" in " ".join(cli("validate", db)[2].split())
    shutil.rmtree(folder)
    assert "If it has moved, repeat" in " ".join(cli("validate", db)[2].split())


def test_features_that_cannot_be_silenced_are_an_error_only_if_asked_for(exported, tmp_path):
    file = gemma_scope(tmp_path / "params.npz", np.eye(8))
    db = gloss(exported, TEXTS[:20], tmp_path / "run.duckdb", dictionary=file, layers="mlp_in1")
    assert not query(validate(db), "FROM token_ablation")
    with pytest.raises(UserError, match="cannot be silenced"):
        validate(db, units="dictionary:1")


def test_chosen_features_get_the_glosses_that_they_get_among_all(run, exported, tmp_path):
    units = [x for (x,) in query(run, "SELECT unit FROM glosses ORDER BY r DESC, unit LIMIT 2")]
    chosen = [("sae", unit) for unit in units]
    db = gloss(exported, TEXTS, tmp_path / "run.duckdb", dictionary=f"sae={TOP_K}", units=chosen)
    sql = "SELECT unit, gloss, round(r, 3) FROM glosses WHERE unit IN ? ORDER BY unit"
    assert query(db, sql, list(range(24))) == query(run, sql, units)
    with pytest.raises(UserError, match="sae has no unit 24"):
        gloss(exported, TEXTS, db, dictionary=f"sae={TOP_K}", units="sae:24")


@pytest.mark.slow
def test_onnx_gives_the_features_that_pytorch_gives(run, source, tmp_path):
    model = export_model(source, tmp_path / "gpt2", runtime="onnx")
    db = gloss(model, TEXTS, tmp_path / "run.duckdb", dictionary=f"sae={TOP_K}")
    sql = "SELECT activation FROM peaks ORDER BY unit, rank"
    np.testing.assert_allclose(query(db, sql), query(run, sql), atol=1e-4)


def test_cards_and_reports_show_features(run, tmp_path, cli, no_figures):
    [(unit, text)] = query(run, "SELECT unit, gloss FROM glosses ORDER BY r DESC LIMIT 1")
    status, card, _ = cli("show", run, "sae", unit)
    assert status == 0 and text.split(";")[0] in " ".join(card.split())
    assert cli("report", run, "--out", tmp_path / "report")[0] == 0


@pytest.fixture(scope="module")
def letters(tmp_path_factory):
    """A character model whose one layer says which character stands at a position, and a
    dictionary whose features are "q", "7" (which the texts hardly have) and nothing."""
    folder, size = tmp_path_factory.mktemp("letters"), len(ALPHABET) + 2
    copy = np.eye(size)[:, :, None], np.zeros(size), 0
    path = tiny_cnn(folder / "letters", weights=(np.eye(size), copy))
    model = load_model(path)
    rows = np.eye(size)[model.tokenizer.encode(["q7"], 9).ids]
    return path, model.layers[0].name, np.vstack([rows, np.zeros(size)])


@pytest.mark.parametrize("kind", ["sparse", "dense", "directions"])
def test_a_planted_feature_is_the_highest_of_a_words_positions(
    kind, letters, tmp_path, monkeypatch
):
    model, layer, weights = letters
    file = gemma_scope(tmp_path / "params.npz", weights, threshold=0.5)
    if kind == "directions":
        np.save(file := tmp_path / "directions.npy", weights)
    elif kind == "dense":
        monkeypatch.setattr("unitgloss.glosses.features.MOST_FIRINGS", 0)
        monkeypatch.setattr("unitgloss.glosses.features.HIGHEST_DENSITY", 0)
    texts = [*small_corpus(200), "a 77 b"]
    db = gloss(model, texts, tmp_path / "run.duckdb", dictionary=file, layers=layer)
    assert query(db, "SELECT sparse FROM dictionaries") == [(kind == "sparse",)]
    found = query(db, "SELECT gloss, verdict FROM glosses ORDER BY unit")
    assert [verdict for _, verdict in found] == ["strong", "too rare to test", "dead"]
    assert found[0][0].startswith('"quickly"')
    assert query(db, "SELECT start, stop, activation FROM peaks WHERE unit = 1 AND rank = 1") == [
        (2, 4, 1)
    ]
    along = trace(model, "a 77", layer=layer, unit=1, dictionary=file)
    assert along["activation"].to_pylist() == [0, 0, 1, 1]


def test_a_dictionary_that_never_fires_has_only_dead_features(letters, tmp_path):
    model, layer, weights = letters
    file = gemma_scope(tmp_path / "params.npz", weights, threshold=9)
    db = gloss(model, TEXTS[:40], tmp_path / "run.duckdb", dictionary=file, layers=layer)
    assert query(db, "SELECT verdict FROM glosses") == [("dead",)] * 3


@pytest.fixture(scope="module")
def wide_features(wide, tmp_path_factory):
    """The options of a job on the model that Triton serves, and its result in process."""
    folder, layer = tmp_path_factory.mktemp("wide_features"), load_model(wide).layers[0]
    weights = np.random.default_rng(0).normal(size=(30, layer.units))
    options = {"dictionary": gemma_scope(folder / "a.npz", weights, 4), "layers": layer.name}
    return options, gloss(wide, TEXTS, folder / "run.duckdb", **options)


def test_held_out_texts_have_no_part_in_a_features_gloss(wide, wide_features, tmp_path):
    options, every = wide_features
    left_out = held_out_texts(every)[10:]
    texts = [text for index, text in enumerate(TEXTS) if index not in left_out]
    fewer = gloss(wide, texts, tmp_path / "run.duckdb", **options)
    assert query(fewer, "SELECT sparse FROM dictionaries") == [(True,)]
    terms = "SELECT unit, rank, string, weight FROM gloss_terms ORDER BY ALL"
    assert query(fewer, terms) == query(every, terms) != []
    assert query(fewer, "SELECT r FROM glosses") != query(every, "SELECT r FROM glosses")


def test_sparse_sums_are_resumed_from_their_checkpoints(wide, wide_features, tmp_path, monkeypatch):
    (options, expected), db = wide_features, tmp_path / "run.duckdb"
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("unitgloss.jobs.glosses.tasks.judge", lambda *_, **__: 1 / 0)
        gloss(wide, TEXTS, db, **options)
    monkeypatch.setattr("unitgloss.jobs.glosses.tasks.fit", lambda *_, **__: 1 / 0)
    assert_same_tables(gloss(wide, TEXTS, db, **options), expected)


@pytest.mark.ray
def test_ray_gives_the_same_tables(wide, wide_features, loopback_only, tmp_path):
    options, expected = wide_features
    assert_same_tables(
        gloss(wide, TEXTS, tmp_path / "run.duckdb", ray="local", **options), expected
    )


def test_triton_gives_the_same_tables(wide, wide_features, triton, tmp_path):
    options, expected = wide_features
    db = gloss(wide, TEXTS, tmp_path / "run.duckdb", triton=triton.address, **options)
    assert_same_tables(db, expected)
