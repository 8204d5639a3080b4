"""Held-out evidence: its figures, and whom it calls supported."""

import shutil

import duckdb
import numpy as np
import pytest
from scipy import stats

import naive_evidence as naive
from support import ALPHABET, by_unit, query, tiny_model
from unitgloss.analysis.evidence import near_duplicates
from unitgloss.common import UserError
from unitgloss.jobs import explain, sweep, validate

PLANTED = 100
TOLERANCES = {"auc": 1e-9, "average_precision": 0.01, "base_rate": 1e-9, "support": 0}


def made_up_corpus(count, seed):
    """Texts of 3 to 150 made-up words, some commoner than others, and near-copies of some."""
    letters = np.random.default_rng(0).choice(list(ALPHABET[:26]), (600, 5))
    words = ["".join(row[: 3 + index % 3]) for index, row in enumerate(letters)]
    rng, weights = np.random.default_rng(seed), 1 / np.arange(10, 610)
    sizes = rng.lognormal(2.6, 0.7, count).clip(3, 150).astype(int)
    texts = [" ".join(["a", *rng.choice(words, n, p=weights / weights.sum()), "."]) for n in sizes]
    return words, list(dict.fromkeys(texts + [f"{text} Indeed." for text in texts[::7]]))


@pytest.fixture(scope="module")
def words():
    return made_up_corpus(3000, seed=1)[0]


@pytest.fixture(scope="module")
def texts():
    return made_up_corpus(3000, seed=1)[1]


@pytest.fixture(scope="module")
def detected(words):
    return [word for word in words[20:] if len(word) == 4][:PLANTED]


@pytest.fixture(scope="module")
def model(detected, tmp_path_factory):
    """A detector for each of 100 words between spaces, 99 random units, and a dead one."""
    size = len(ALPHABET) + 2
    weight = np.random.default_rng(0).normal(0, 0.3, (2 * PLANTED, size, 6))
    weight[:PLANTED], weight[-1] = 0, 0
    for unit, word in enumerate(detected):
        weight[unit, [ALPHABET.index(c) + 2 for c in f" {word} "], range(6)] = 1
    bias = np.repeat([-5, -1], PLANTED)
    folder = tmp_path_factory.mktemp("evidence")
    return tiny_model(folder / "model", weights=(np.eye(size), (weight, bias, 3)))


@pytest.fixture(scope="module")
def db(model, texts):
    return explain(model, texts, model.parent / "run.duckdb", parser="ngram")


@pytest.fixture
def copy(db, tmp_path):
    return shutil.copyfile(db, tmp_path / "run.duckdb")


SOME_UNITS = [("conv0", unit) for unit in range(0, 2 * PLANTED, 17)]


def assert_figures(db, table, expected):
    columns = ", ".join([*TOLERANCES, "p_value"])
    concept = "(SELECT concept FROM concepts WHERE concept_id = t.concept_id)"
    rows = query(db, f"SELECT layer, unit, {concept}, {columns} FROM {table} AS t")
    found = {row[:3]: row[3:] for row in rows}
    for label, figures in expected.items():
        *values, p_value = found[label]
        for value, (name, tolerance) in zip(values, TOLERANCES.items(), strict=True):
            assert value == pytest.approx(figures[name], abs=tolerance), (label, name)
        wanted = figures["p_value"]
        assert p_value == (wanted and pytest.approx(wanted, rel=1e-5, abs=1e-300)), label


def test_every_figure_equals_scipys_and_scikit_learns(db):
    assert_figures(db, "_evidence", naive.evidence(db, units=SOME_UNITS))


def test_with_texts_of_one_length_it_is_the_plain_auc_and_u_test(tiny, texts, tmp_path):
    even = list({text[:59] + "." for text in texts if len(text) > 60})[:800]
    db = explain(tiny, sorted(even), tmp_path / "run.duckdb", parser="ngram", top_m=1)
    assert_figures(db, "_evidence", naive.evidence(db))


def test_near_duplicates_are_left_out_of_a_templated_corpus(tiny, words, tmp_path, monkeypatch):
    """Some pairs of texts are just over the limit, some just under, and there are many blocks."""
    monkeypatch.setattr(near_duplicates, "MOST_WORDS_AT_ONCE", 1)
    monkeypatch.setattr(near_duplicates, "TOP_TEXTS_AT_ONCE", 7)
    choose = np.random.default_rng(0).choice
    texts = [
        f"your {choose(words[:6])} {n} has been {' '.join(choose(words[:5], 1 + n % 4))} to you"
        for n in range(400)
    ]
    db = explain(tiny, [*texts, "a", "...", "a a"], tmp_path / "run.duckdb", parser="ngram")
    assert_figures(db, "_evidence", expected := naive.evidence(db))
    held_out = [x["support"] / x["base_rate"] for x in expected.values() if x["support"]]
    assert 50 < min(held_out) < max(held_out) < 403 - 10  # more is left out than the top texts


@pytest.mark.parametrize("table", ["evidence", "concept_evidence"])
def test_q_values_intervals_and_verdicts(table, db):
    rows = query(
        db, f"SELECT p_value, q_value, auc, auc_low, auc_high FROM {table} WHERE p_value >= 0"
    )
    p, q, auc, low, high = np.array(rows).T
    bounds = p * len(p) / (p[:, None] >= p).sum(axis=1)  # Benjamini and Hochberg's
    np.testing.assert_allclose(q, [bounds[p >= each].min() for each in p], rtol=1e-9)
    assert np.all((low > 0) & (low <= auc) & (auc <= high + 1e-12) & (high < 1 + 1e-12))
    assert np.array_equal(low > 0.5, p < stats.norm.sf(1.96))
    for unit, support, base_rate, q, auc, verdict in query(
        db, f"SELECT unit, support, base_rate, q_value, auc, verdict FROM {table}"
    ):
        level = 0 if q is None or q >= 0.05 else (auc >= 0.6) + (auc >= 0.7)
        rule = "too rare to test" if support < 10 else ["unsupported", "weak", "supported"][level]
        if support >= 10 and round(support / base_rate) - support < 10:
            rule = "too common to test"
        assert verdict == ("dead" if unit == 2 * PLANTED - 1 else rule)


def test_planted_words_are_labelled_and_supported(db, detected, texts):
    assert min(naive.has(texts, word, "word").sum() for word in detected) >= 30
    found = query(
        db,
        "SELECT concept, verdict FROM alignments JOIN evidence USING (layer, unit) "
        f"WHERE rank = 1 AND unit < {PLANTED} ORDER BY unit",
    )
    assert sum(row == (word, "supported") for row, word in zip(found, detected, strict=True)) >= 95


def test_a_corpus_too_small_to_tell_does_not_count_against_a_label(model, detected, tmp_path):
    texts = [f"a {detected[0] if n % 2 else 'zzzz'} {'q' * n} {n}" for n in range(50)]
    db = explain(model, texts, tmp_path / "run.duckdb", parser="ngram", top_k=3, top_m=1)
    found = query(
        db, "SELECT support >= 10, average_precision, verdict FROM evidence WHERE unit = 0"
    )
    assert found == [(True, 1, "too rare to test")]


def test_a_label_that_nearly_every_text_has_is_too_common(model, detected, tmp_path):
    texts = [f"{n} {detected[0] if n % 20 else 'zzzz'} {n * n}" for n in range(100)]
    db = explain(model, texts, tmp_path / "run.duckdb", parser="ngram", top_k=3, top_m=1)
    label = "SELECT concept, verdict FROM alignments JOIN evidence USING (layer, unit)"
    assert query(db, f"{label} WHERE unit = 0") == [(detected[0], "too common to test")]


def supported_after(change, model, texts, db):
    """The share of units that are supported when their labels are judged on other activations."""
    with duckdb.connect(db) as connection:
        connection.execute(f"""
            SELECT setseed(0); SET threads = 1; {change}; DELETE FROM _evidence;
            UPDATE _ranges SET min_activation = 0, max_activation = 20;
            UPDATE run SET value = 'pending' WHERE key = 'stage.evidence.state'
        """)
    explain(model, texts, db, parser="ngram")
    [(tested, share)] = query(
        db, "SELECT count(p_value), avg((verdict = 'supported')::INTEGER) FROM evidence"
    )
    assert tested > 1.5 * PLANTED
    return share


@pytest.mark.slow
def test_shuffled_activations_are_not_supported(model, texts, copy):
    shuffle = """
        UPDATE _texts SET position = place FROM (
            SELECT text_id AS id, row_number() OVER (ORDER BY md5(text)) - 1 AS place FROM _texts
        ) WHERE id = text_id
    """
    assert supported_after(shuffle, model, texts, copy) <= 0.01


@pytest.mark.slow
def test_units_that_measure_only_length_are_not_supported(model, texts, copy):
    by_length = """
        UPDATE _activations SET activation = ln(length) + random() * (unit % 4) / 10
        FROM _texts WHERE position = cell - 512 * unit
    """
    assert supported_after(by_length, model, texts, copy) <= 0.01


def test_a_sparse_units_p_value_is_no_smaller_than_a_permutation_tests():
    values, strata, rng = np.zeros(400), np.zeros(400), np.random.default_rng(0)
    values[:12] = rng.random(12)
    for firing in (1, 2, 4):
        positive = np.isin(np.arange(400), [*range(firing), *range(390 + firing, 400)])
        ranks = stats.rankdata(values)
        chance = rng.permuted(np.tile(ranks, (4000, 1)), axis=1)[:, :10].sum(axis=1)
        permutation = np.mean(chance >= ranks[positive].sum())
        assert naive.scores(values, positive, strata)["p_value"] >= permutation


def test_bottom_and_quantile_texts_and_the_correlation_with_length(db, texts):
    activations, lengths = naive.activations_of(db), [len(text) for text in texts]
    bottom = by_unit(query(db, "SELECT layer, unit, text_id FROM bottom_texts ORDER BY 1, 2, rank"))
    quantiles = by_unit(query(db, "FROM quantile_texts ORDER BY ALL"))
    correlations = by_unit(query(db, "SELECT layer, unit, length_correlation FROM units"))
    for unit in SOME_UNITS:
        values = activations[unit]
        assert [i for (i,) in bottom[unit]] == np.argsort(values, kind="stable")[:10].tolist()
        assert correlations[unit][0][0] == pytest.approx(np.corrcoef(values, lengths)[0, 1])
        assert [share for share, *_ in quantiles[unit]] == [0.1, 0.25, 0.5, 0.75, 0.9, 0.99]
        for share, text_id, value in quantiles[unit]:
            sample = values[naive.draws(texts) < 1000]
            assert value == values[text_id] == np.quantile(sample, share, method="inverted_cdf")
    assert correlations["conv0", 2 * PLANTED - 1] == [(None,)]


@pytest.mark.slow
def test_grounded_labels_are_chosen_on_one_half_and_judged_on_the_other(model, texts, copy):
    explain(model, texts, copy, parser="ngram", score="grounded")
    choosing = naive.draws(texts) % 2 == 0
    assert_figures(copy, "_evidence", naive.evidence(copy, judged=~choosing, units=SOME_UNITS))

    half = [text for text, chosen in zip(texts, choosing, strict=True) if chosen]
    activations, strata = naive.activations_of(copy), naive.strata_of(list(map(len, half)))
    for layer, unit in SOME_UNITS[::2]:
        here, values = f"WHERE unit = {unit}", activations[layer, unit]
        top = [text_id for (text_id,) in query(copy, f"SELECT text_id FROM top_texts {here}")]
        kept = ~np.isin(np.flatnonzero(choosing), top)
        own = values[choosing][kept]
        means = {stratum: own[strata[kept] == stratum].mean() for stratum in set(strata[kept])}
        residuals = own - [means[stratum] for stratum in strata[kept]]
        expected = {}
        for concept, kind, doa in query(
            copy,
            f"SELECT concept, kind, doa FROM doa JOIN concepts USING (concept_id) {here} "
            "ORDER BY doa DESC, concept_id LIMIT 100",
        ):
            contains = naive.has(half, concept, kind)
            if contains[kept].sum() >= 5 and contains.mean() <= 1 / 6:
                drive = min((doa - values.mean()) / (values.max() - values.mean()), 1)
                if min(drive, r := np.corrcoef(contains[kept], residuals)[0, 1]) > 0:
                    expected[concept] = drive * r
        found = query(copy, f"SELECT concept, value FROM _grounded NATURAL JOIN concepts {here}")
        assert dict(found) == pytest.approx(expected, abs=1e-5)
        best = query(copy, f"SELECT concept FROM alignments {here} AND rank = 1")
        assert best == [(max(expected, key=expected.get),)]


@pytest.mark.slow
def test_a_second_corpus_is_judged_without_the_firsts_texts(model, texts, copy, tmp_path):
    second = [*made_up_corpus(1500, seed=2)[1], *texts[:300]]
    with pytest.raises(UserError, match="Every text of the second corpus is in the first"):
        validate(copy, corpus=texts[:5], checks="none", model=model)
    validate(copy, corpus=second, checks="none", model=model)
    swept = sweep(model, second, tmp_path / "swept.duckdb")
    new = ~np.isin(naive.texts_of(swept), texts)
    assert_figures(copy, "_second_evidence", naive.evidence(copy, swept, new, SOME_UNITS))


def test_show_ranks_units_by_evidence(db, cli):
    verdicts = "supported|weak|unsupported|too rare to test|too common to test|dead".split("|")  # noqa: SIM905
    stored = dict(query(db, "SELECT unit, verdict FROM evidence"))
    lines = cli("show", db, "conv0")[1].splitlines()[2:]
    shown = [stored[int(line.split()[0])] for line in lines]
    assert shown == sorted(stored.values(), key=verdicts.index)
    assert all(verdict in line for verdict, line in zip(shown, lines, strict=True))
    assert "concepts together: supported" in cli("show", db, "conv0", lines[0].split()[0])[1]
