"""`unitgloss gloss` on a model whose units follow known rules."""

import os
import shutil
import signal
from functools import partial

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

import planted_words as planted
from forks import run_forked
from planted_words import planted_model, planted_values, word_corpus
from support import assert_same_tables, query
from unitgloss import UserError, explain, gloss, validate
from unitgloss.glosses import selection, statistics
from unitgloss.glosses.split import is_held_out, split_keys
from unitgloss.jobs.glosses import glosser, label_scores, passes, tasks
from unitgloss.jobs.glosses.labels import read_labels
from unitgloss.jobs.glosses.totals import Totals, checkpoints_of
from unitgloss.serving.inference import Inference
from unitgloss.serving.model import load_model

TEXTS = word_corpus(700)
HELD_OUT = [
    text for text, held in zip(TEXTS, is_held_out(split_keys(TEXTS, 0)), strict=True) if held
]
TERMS = "SELECT unit, rank, kind, string, weight FROM gloss_terms ORDER BY unit, rank"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return planted_model(tmp_path_factory.mktemp("planted") / "words")


@pytest.fixture(scope="module")
def run(model, tmp_path_factory):
    """Not to be changed."""
    return gloss(model, TEXTS, tmp_path_factory.mktemp("glossed") / "run.duckdb")


@pytest.fixture
def db(tmp_path):
    return tmp_path / "run.duckdb"


@pytest.fixture
def copy(run, db):
    return shutil.copy(run, db)


def change_values(monkeypatch, change):
    """`change` takes some texts and their values, and gives those that the job is to see."""
    original = tasks.site_values

    def changed(inference, texts, *others):
        return change(texts, original(inference, texts, *others))

    monkeypatch.setattr(tasks, "site_values", changed)


@pytest.mark.parametrize(
    ("unit", "kind", "wording"),
    [
        (planted.PAIR, "pair", '"river" after "old"'),
        (planted.SUFFIX, "part", 'ending in "ing"'),
        (planted.FIRST, "position", "the first token"),
        (planted.BEFORE, "before", 'before "stone"'),
    ],
)
def test_a_planted_rule_is_the_whole_gloss(run, unit, kind, wording):
    [(*term, r)] = query(run, "SELECT kind, string, r FROM gloss_terms WHERE unit = ?", unit)
    assert (*term, r) == (kind, wording, pytest.approx(1, abs=1e-4))
    [(shown, r, precision)] = query(
        run, "SELECT gloss, r, average_precision FROM glosses WHERE unit = ?", unit
    )
    assert (shown, r, precision) == (wording, pytest.approx(1, abs=1e-4), 1)


def test_a_planted_set_of_words_is_one_list(run):
    [(kind, string, r)] = query(run, "SELECT kind, string, r FROM gloss_terms WHERE unit = 0")
    assert (kind, sorted(string.split('"')[1::2])) == ("list", planted.ANIMALS)
    assert r > 0.999
    top = query(run, "SELECT token, mean_activation FROM top_tokens WHERE unit = 0 ORDER BY token")
    assert top == [(word, 2) for word in planted.ANIMALS]


def test_verdicts_and_density(run):
    rows = query(run, "SELECT verdict, gloss, r, density FROM glosses ORDER BY unit")
    assert rows[planted.SET][0] == "strong"
    assert rows[planted.RARE][0] == "too rare to test"
    assert rows[planted.DEAD] == ("dead", None, None, 0)
    assert rows[planted.CONSTANT] == ("dead", None, None, 1)
    values = np.vstack([planted_values(text) for text in HELD_OUT])
    assert [row[3] for row in rows] == pytest.approx((values > 0).mean(axis=0))


def test_examples_have_the_characters_and_values_of_their_sites(run):
    rows = query(
        run,
        "SELECT unit, text, start, stop, activation, starts, stops, activations "
        "FROM gloss_examples JOIN texts USING (text_id)",
    )
    assert len(rows) > 100
    for unit, text, start, stop, activation, starts, stops, around in rows:
        values, words = planted_values(text)[:, unit], text.split()
        assert [text[a:b] for a, b in zip(starts, stops, strict=True)] == words[: len(starts)]
        assert around == pytest.approx(values[: len(around)], abs=1e-5)
        assert activation == pytest.approx(values.max(), abs=1e-5)
        assert (start, stop) == (starts[np.argmax(around)], stops[np.argmax(around)])
    repeats = "SELECT count(*) - count(DISTINCT (unit, text_id)) FROM gloss_examples"
    assert query(run, repeats) == [(0,)]
    assert query(run, "SELECT count(*), max(rank) FROM peaks WHERE unit = 8") == [(10, 10)]


def test_a_planted_rule_predicts_its_examples_and_only_the_others_have_misses(run):
    common = f"unit NOT IN ({planted.PAIR}, {planted.RARE})"  # the ridge shrinks a rare term
    exact = query(
        run, f"SELECT activations, predictions FROM gloss_examples WHERE unit < 6 AND {common}"
    )
    assert len(exact) == 40
    for activations, predictions in exact:
        assert predictions == pytest.approx(activations, abs=0.03)
    misses = query(
        run,
        "SELECT unit, text, miss, activation - prediction, activations "
        f"FROM gloss_misses JOIN texts USING (text_id) WHERE {common}",
    )
    assert {unit for unit, *_ in misses} == set(planted.NOISY)
    for unit, text, miss, error, around in misses:
        assert text in HELD_OUT and (error > 0) == (miss == "too low")
        assert around == pytest.approx(planted_values(text)[: len(around), unit], abs=1e-5)


def test_a_lower_example_peaks_near_its_level(run):
    highest = np.vstack([planted_values(x) for x in TEXTS if x not in HELD_OUT]).max(axis=0)
    rows = query(run, "SELECT unit, level, activation FROM gloss_examples WHERE level < 1")
    assert {unit for unit, *_ in rows} == set(planted.NOISY)  # the others are either on or off
    assert {level for _, level, _ in rows} == {0.25, 0.5, 0.75}
    for unit, level, activation in rows:
        assert activation / highest[unit] == pytest.approx(level, abs=0.125)


def test_shuffled_activations_get_no_good_gloss(model, db, monkeypatch):
    change_values(monkeypatch, lambda _, values: np.random.default_rng(0).permuted(values, axis=0))
    verdicts = query(
        gloss(model, TEXTS, db), "SELECT verdict, abs(r) FROM glosses WHERE r IS NOT NULL"
    )
    assert len(verdicts) == 10
    assert {verdict for verdict, _ in verdicts} <= {"poor", "too rare to test"}
    assert max(r for _, r in verdicts) < 0.1


def test_nothing_from_the_held_out_half_reaches_a_gloss(model, run, db, monkeypatch):
    change_values(monkeypatch, lambda texts, x: 9 * x[:, ::-1] if texts[0] in HELD_OUT else x)
    gloss(model, TEXTS, db)
    for same in (TERMS, "FROM top_tokens", "SELECT unit, gloss FROM glosses"):
        assert query(db, same) == query(run, same)
    assert query(db, "SELECT max(r) < 0.5 FROM glosses") == [(True,)]


def test_each_text_goes_through_the_model_once(model, db, monkeypatch):
    seen, original = [], Inference.visit_positions

    def counting(inference, tokens, *others):
        seen.append(len(tokens.lengths))
        original(inference, tokens, *others)

    monkeypatch.setattr(Inference, "visit_positions", counting)
    gloss(model, TEXTS, db)
    assert sum(seen[1:]) == len(TEXTS)  # the first call probes the layers, with random tokens
    assert query(db, "SELECT count(*) FROM activations") == [(0,)]
    assert list(db.parent.iterdir()) == [db]


def test_shards_blocks_and_passes_change_nothing(model, run, db, monkeypatch):
    monkeypatch.setattr(passes, "SHARD_SITES", 1000)
    monkeypatch.setattr(statistics, "BLOCK", 3)
    monkeypatch.setattr(glosser, "UNITS_IN_A_PASS", 7)
    assert_same_tables(gloss(model, TEXTS, db), run)


def test_chosen_units_get_the_glosses_that_they_have_among_all(model, run, db):
    gloss(model, TEXTS, db, units="conv0:9,conv0:2", terms=5)
    expected = "SELECT unit, rank, string, round(r, 5) FROM gloss_terms WHERE rank <= 5"
    assert query(db, expected) == query(run, f"{expected} AND unit IN (2, 9)")


def test_sites_caps_the_work_and_other_options_redo_it(model, copy, stages_run):
    gloss(model, TEXTS, copy)
    assert stages_run == []
    gloss(model, TEXTS, copy, sites=1000, top_k=2)
    assert query(copy, "SELECT max(rank) FROM peaks") == [(2,)]
    [(used,)] = query(copy, "SELECT sum(sites) FROM top_tokens WHERE unit = 0")
    assert 30 < used < 100  # an eighth of 500 fitting sites
    with pytest.raises(UserError, match="one half is empty"):
        gloss(model, TEXTS, copy, sites=3)
    assert query(copy, "SELECT count(*) FROM glosses") == [(12,)]


def test_a_template_that_puts_most_texts_in_one_half_is_warned_of(model, db, capsys):
    template = " ".join(TEXTS[:20])
    gloss(model, [f"{template} {x}" for x in TEXTS[20:60]] + TEXTS[60:70], db, units="conv0:0")
    assert "If they share a template" in capsys.readouterr().err


def test_a_corpus_too_small_for_any_term(model, db):
    texts = [next(x for x in TEXTS if x not in HELD_OUT)[:9].strip(), *HELD_OUT[:2], "owl", "cat"]
    verdicts = query(gloss(model, texts, db), "SELECT DISTINCT verdict FROM glosses ORDER BY 1")
    assert verdicts == [("dead",), ("too rare to test",)]


def test_values_that_are_not_numbers_count_as_zero(model, db, monkeypatch, capsys):
    change_values(monkeypatch, lambda _, values: np.where(values == 2, np.float32("nan"), values))
    gloss(model, TEXTS, db)
    assert "NaN or infinity" in capsys.readouterr().err
    verdicts = query(db, "SELECT verdict FROM glosses WHERE unit IN (0, 2) ORDER BY unit")
    assert verdicts == [("dead",), ("strong",)]


def small_shards(kill_at=None):
    """In a forked job: many shards and two passes, and death just before that many are added."""
    passes.SHARD_SITES, glosser.UNITS_IN_A_PASS = 1000, 7
    calls, add = iter(range(1000)), Totals.add

    def add_or_die(totals, rows):
        if next(calls) == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)
        add(totals, rows)

    Totals.add = add_or_die


@pytest.mark.slow
def test_a_job_that_is_killed_again_and_again_resumes(model, run, db, tmp_path):
    (corpus := tmp_path / "corpus.txt").write_text("\n".join(TEXTS))
    command = "gloss", model, corpus, "--db", db
    # Each half has 4 shards. These fall in the first pass's two halves, and then in the second's.
    for shards in (2, 3, 5):
        assert run_forked(*command, before=partial(small_shards, shards))[0] == -signal.SIGKILL
    assert query(db, "SELECT count(*) FROM glosses") == [(6,)]
    next(checkpoints_of(db).glob("*/sums.0.npy")).write_bytes(b"\x93NUMPY")
    status, log = run_forked(*command, before=partial(small_shards, 5))
    assert "is damaged" in log
    status, log = run_forked(*command, before=partial(small_shards, 3))  # so only 3 were left
    assert status == 0, log
    assert_same_tables(db, run)
    assert not checkpoints_of(db).exists()


def test_a_resumed_job_does_not_keep_the_scores_of_other_terms(model, run, db, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(selection, "LIST_EASE", 0)
        patch.setattr(glosser, "Results", interrupt)
        gloss(model, TEXTS, db)
    assert_same_tables(gloss(model, TEXTS, db), run)


LABELS = """layer,unit,label,string,regex
conv0,0,animals,cat,
conv0,0,animals,horse,
conv0,1,old river,,
conv0,2,participles,,\\w+ing\\b
conv0,2,absent,,
conv0,6,the,,
"""
HOLDS = {
    "animals": lambda words, at: words[at] in ("cat", "horse"),
    "old river": lambda words, at: ["old", "river"] in (words[at : at + 2], words[: at + 1][-2:]),
    "participles": lambda words, at: words[at].endswith("ing"),
}


def test_labels_are_scored_on_the_held_out_sites(model, copy, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(label_scores, "UNITS_IN_A_PASS", 3)
    (tmp_path / "labels.csv").write_text(LABELS)
    gloss(model, TEXTS, copy, labels=tmp_path / "labels.csv")
    columns = "label, unit, sites, r, average_precision, verdict"
    found = {label: rest for label, *rest in query(copy, f"SELECT {columns} FROM label_scores")}
    values = np.vstack([planted_values(text) for text in HELD_OUT])
    for label, rule in HOLDS.items():
        unit, *scores, _ = found[label]
        holds = [rule(text.split(), at) for text in HELD_OUT for at in range(len(text.split()))]
        r = np.corrcoef(holds, values[:, unit])[0, 1]
        precision = average_precision_score(values[:, unit] > 0, holds)
        assert scores == pytest.approx([sum(holds), r, precision], abs=1e-4)
    assert found["participles"][-1] == "strong"
    assert found["absent"][1:3] + found["absent"][-1:] == [0, 0, "poor"]
    assert found["the"][-1] == "dead"
    assert 'no held-out site, such as "absent"' in capsys.readouterr().err


def test_labels_may_be_saved_as_text_with_tabs(model, tmp_path):
    (tmp_path / "labels.csv").write_text(LABELS)
    (tmp_path / "labels.txt").write_text(LABELS.replace(",", "\t"), "utf-16")
    csv, text = (read_labels(tmp_path / f"labels.{x}", load_model(model)) for x in ("csv", "txt"))
    assert text == csv


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("unit,label\n1,cat", 'needs a header with "layer"'),
        ("layer,unit,label", "holds no label"),
        ("layer,unit,label\nconv9,1,cat", "line 2: words has no layer"),
        ("layer,unit,label\nconv0,12,cat", "line 2: conv0 has no unit 12"),
        ("layer,unit,label\nconv0,one,cat", "A unit is a number"),
        ("layer,unit,label\nconv0,1,", "the label is empty"),
        ("layer,unit,regex\nconv0,1,(", "not a regular expression"),
    ],
)
def test_a_bad_file_of_labels_is_refused_before_any_work(model, db, tmp_path, content, message):
    (tmp_path / "labels.csv").write_text(content)
    with pytest.raises(UserError, match=message):
        gloss(model, TEXTS, db, labels=tmp_path / "labels.csv")
    assert not db.exists()


@pytest.mark.slow
def test_gloss_and_explain_add_to_each_other_in_either_order(model, copy, tmp_path):
    options = {"parser": "ngram", "units": "conv0:0,conv0:2,conv0:8"}
    explain(model, TEXTS, copy, **options)
    other = gloss(model, TEXTS, explain(model, TEXTS, tmp_path / "other.duckdb", **options))
    assert_same_tables(copy, other)
    scored = query(copy, "SELECT unit, label, r FROM label_scores WHERE source = 'concepts'")
    concepts = "SELECT string_agg(concept, ' | ' ORDER BY rank) FROM alignments WHERE unit = 0"
    assert [unit for unit, *_ in scored] == [0, 2, 8]
    assert [scored[0][1:2]] == query(copy, concepts)
    assert scored[0][2] > 0.4
    validate(copy, checks="twin")
    assert query(copy, "SELECT count(*) FROM twin") == [(3,)]
    assert query(copy, "SELECT count(*) FROM twin_glosses") == [(12,)]


def test_validate_glosses_the_twin_of_a_run_that_has_only_glosses(copy, model, tmp_path):
    with pytest.raises(UserError, match="only check is the twin"):
        validate(copy, checks="ablation", model=model)
    validate(copy, model=model)
    direct = gloss(tmp_path / "run.twin", TEXTS, tmp_path / "direct.duckdb")
    assert (
        query(copy, "FROM twin_glosses")
        == query(direct, "FROM glosses")
        != query(copy, "FROM glosses")
    )
