"""--keep: what stays exact, what is estimated and how, and who says so."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

import naive_evidence as naive
from support import ALPHABET, assert_same_tables, by_unit, query
from unitgloss import jobs
from unitgloss.analysis import open_run
from unitgloss.common import UserError
from unitgloss.report.sample import Sample

KEEP, FOLLOWED = 300, 200 + 10
ESTIMATED = ["activations", "selectivity", "evidence", "concept_evidence", "quantile_texts"]


@pytest.fixture(scope="module")
def texts():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list(ALPHABET[:26]), 2 + n % 4)) for n in range(200)]
    weights = 1 / np.arange(1, 201)
    sizes = rng.integers(4, 14, 1400)
    texts = [" ".join(rng.choice(words, n, p=weights / weights.sum())) for n in sizes]
    return list(dict.fromkeys(texts + [f"{text} too" for text in texts[::5]]))


@pytest.fixture(scope="module")
def whole(tiny, texts, tmp_path_factory):
    return jobs.explain(
        tiny, texts, tmp_path_factory.mktemp("whole") / "run.duckdb", parser="ngram"
    )


@pytest.fixture(scope="module")
def kept(tiny, texts, whole):
    return jobs.explain(tiny, texts, whole.with_name("kept.duckdb"), parser="ngram", keep=KEEP)


def test_only_the_sample_is_stored_and_the_rest_is_exact(kept, whole, texts):
    assert_same_tables(kept, whole, leave_out=ESTIMATED)
    sample = np.flatnonzero(naive.draws(texts) < KEEP).tolist()
    of_sample = "FROM activations WHERE list_contains(?, text_id) ORDER BY ALL"
    assert query(kept, "FROM activations ORDER BY ALL") == query(whole, of_sample, sample)


def test_the_estimates_are_those_of_the_sample_and_of_rare_concepts_texts(kept, whole, texts):
    draws, strata = naive.draws(texts), naive.strata_of(list(map(len, texts)))
    pairs, activations = list(map(naive.word_pairs, texts)), naive.activations_of(whole)
    top = by_unit(query(whole, "SELECT layer, unit, text_id FROM top_texts ORDER BY ALL"))
    labels = "SELECT layer, unit, concept_id, concept, kind FROM alignments ORDER BY ALL"
    figures = "SELECT auc, support, p_value, base_rate, average_precision FROM _evidence"
    here, reaches = "WHERE (layer, unit) = (?, ?)", set()
    for unit, concepts in by_unit(query(whole, labels)).items():
        values, sources = activations[unit], [pairs[text_id] for (text_id,) in top[unit]]
        held_out = np.array([all(len(a & b) < len(a | b) / 2 for a in sources) for b in pairs])
        contains = {key: naive.has(texts, *concept) for key, *concept in concepts}
        reach = {
            key: max(KEEP, [*sorted(draws[has])[FOLLOWED:], len(texts)][0])
            for key, has in contains.items()
        }
        contains[None], reach[None] = np.any(list(contains.values()), axis=0), min(reach.values())
        reaches |= set(reach.values())
        for key, has in contains.items():
            drawn = draws < np.where(has, reach[key], KEEP)
            judged = drawn & held_out
            [(*found, base_rate, precision)] = query(
                kept, f"{figures} {here} AND concept_id IS NOT DISTINCT FROM ?", *unit, key
            )
            expected = naive.scores(values[judged], has[judged], strata[judged])
            assert found == pytest.approx([expected[x] for x in ("auc", "support", "p_value")])
            if expected["support"]:
                weights = np.where(has, 1, reach[key] / KEEP)[judged]
                assert base_rate == pytest.approx(np.average(has[judged], weights=weights))
                best = average_precision_score(has[judged], values[judged], sample_weight=weights)
                assert precision == pytest.approx(best, abs=0.01)
        if (drawn & ~has).any():  # both are now those of any of the unit's concepts
            means = np.array([values[drawn & has].mean(), values[draws < KEEP].mean()])
            expected = (means - values[drawn & ~has].mean()) / np.ptp(values)
            found = query(kept, f"SELECT inclusion, random FROM selectivity {here}", *unit)
            assert found[0] == pytest.approx(expected, abs=1e-5)
    assert {KEEP, len(texts)} < reaches  # common concepts, rare ones and some between


def test_keeping_every_text_estimates_nothing(tiny, corpus, finished_run, tmp_path, cli):
    db = jobs.explain(tiny, corpus, tmp_path / "run.duckdb", parser="ngram", keep=80)
    assert_same_tables(db, finished_run)
    assert "estimates" not in cli("show", db)[1]


def test_readers_say_that_figures_are_estimates(kept, cli):
    for where in ((), ("conv0",), ("conv0", 1)):
        assert "estimates" in cli("show", kept, *where)[1]
    assert "estimates" in cli("sql", kept, "FROM activations LIMIT 1")[2]
    assert "estimates" in cli("study", kept, "granularity")[2]
    with open_run(kept) as run:
        sample = Sample(run)
        assert sample.size == KEEP
        assert not np.isnan(sample.values).any()


def test_studies_that_need_every_activation_are_refused(kept, tmp_path, tiny):
    db = shutil.copyfile(kept, tmp_path / "run.duckdb")
    for name in ("selectivity_by_m", "inclusion_alignments"):
        with pytest.raises(UserError, match="made with --keep"):
            jobs.study(db, name, model=tiny)


def test_checks_are_those_of_a_whole_run(classifier, labelled_corpus, tmp_path):
    runs = [tmp_path / "kept.duckdb", tmp_path / "whole.duckdb"]
    for db, keep in zip(runs, (40, "all"), strict=True):
        jobs.explain(classifier.folder, labelled_corpus, db, parser="ngram", top_k=2, keep=keep)
        second = [f"The {n} old rivers" for n in range(50)]
        jobs.validate(db, checks="insertion,ablation", texts=3, corpus=second)
    assert_same_tables(*runs, leave_out=ESTIMATED)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": "all"}, "holds a run with --keep 300"),
        ({"keep": 400}, "holds a run with --keep 300"),
        ({"seed": 1}, "holds a run with --seed 0"),
        ({"top_k": 11}, "only 10 top texts for each unit"),
        ({"keep": 0}, "--keep is all, or a number"),
        ({"keep": "1e3"}, "--keep is all, or a number"),
        ({"shards": "folder"}, "Leave out --shards"),
    ],
)
def test_what_a_sample_cannot_give_is_refused(options, message, kept, tiny, texts, tmp_path):
    db = shutil.copyfile(kept, tmp_path / "run.duckdb")
    with pytest.raises(UserError, match=message):
        jobs.sweep(tiny, texts, db, **{"keep": KEEP} | options)
    assert query(db, "FROM evidence") == query(kept, "FROM evidence")


def test_a_job_too_large_for_its_disk_suggests_it(tiny, texts, tmp_path, monkeypatch, cli):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=50_000))
    (corpus := tmp_path / "corpus.txt").write_text("\n".join(texts))
    command = "sweep", tiny, corpus, "--db", tmp_path / "run.duckdb"
    assert "use --keep" in cli(*command)[2]
    assert cli(*command, "--keep", 100)[0] == 0


@pytest.mark.parametrize("score", ["doa", "grounded"])
def test_a_sample_of_one_text_supports_nothing(score, tiny, corpus, tmp_path):
    db = jobs.explain(tiny, corpus, tmp_path / "run.duckdb", parser="ngram", keep=1, score=score)
    assert query(db, "SELECT count(*), count(q_value) FROM evidence") == [(16, 0)]
