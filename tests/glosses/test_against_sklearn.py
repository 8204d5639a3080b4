"""Fitting and judging from sums, against the same done on whole matrices."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.metrics import average_precision_score

from support import ALPHABET, sample_rows
from unitgloss.glosses import examples, selection, statistics
from unitgloss.glosses.catalogue import choose_terms
from unitgloss.glosses.fitting_sums import Scales, token_table, top_tokens
from unitgloss.glosses.gram import Gram, count_pairs
from unitgloss.glosses.halves import Shard, merge
from unitgloss.glosses.predictions import margins_of, patterns_along, term_bits
from unitgloss.glosses.scores import average_precision, resamples, score_rules, table_r
from unitgloss.glosses.sites import SiteReader
from unitgloss.glosses.split import group_of, is_held_out, split_keys
from unitgloss.glosses.wording import ease_of
from unitgloss.text.tokenizers import CharacterTokenizer

TEXTS = [row["text"][:120] for row in sample_rows()]
READER = SiteReader(CharacterTokenizer(ALPHABET, lowercase=True), 1000)
KEYS, SITES = split_keys(TEXTS, 0), READER.read(TEXTS)
HELD_OUT = is_held_out(KEYS)[SITES.text]
SIGNED = np.array([False] * 5 + [True])
UNITS, RANKS, TOP_K = range(len(SIGNED)), 6, 4


def made_up_values():
    """Noisy functions of a word and the one before. The signed one has a mean far from 0."""
    rng = np.random.default_rng(0)
    own, previous = rng.normal(size=(2, len(SITES.tokens) + 1, len(SIGNED))) ** 3
    values = own[SITES.token] + previous[SITES.neighbour(-1)] / 2
    values += rng.normal(size=values.shape)
    return np.float32(np.where(SIGNED, values - 300, (values - 1).clip(0)))


def totals(values, held_out, reduce):
    """Of three uneven shards."""
    found = {}
    for ids in np.split(np.flatnonzero(is_held_out(KEYS) == held_out), [1, 100]):
        sites, own = READER.read([TEXTS[i] for i in ids]), values[np.isin(SITES.text, ids)]

        def values_of(texts, own=own, edges=sites.edges):
            return own[edges[texts.start] : edges[texts.stop]]

        for name, array in reduce(Shard(ids, group_of(KEYS[ids]), sites, SIGNED, values_of, 2)):
            found[name] = merge(name, found[name], array) if name in found else array
    return found


def gloss(values):
    fitting = READER.read(np.array(TEXTS)[~is_held_out(KEYS)].tolist())
    terms = choose_terms(fitting, {}, causal=False)
    gram = Gram(len(terms.usable))
    gram.add(*count_pairs(terms, fitting))
    fitted = totals(values, False, lambda shard: shard.fit(terms, len(fitting), TOP_K))
    scales, sums = Scales.of(fitted, SIGNED), fitted["sums.0"]
    selector = selection.Selector(terms, gram, len(fitting))
    rules = selector.select(sums, scales.mean, scales.variance, RANKS)
    table = token_table(sums, fitted["counts"], terms, len(fitting), scales.mean)
    margins = margins_of(rules, scales, fitted["counts"] / len(fitting))
    known = terms, [rules], [table], [margins], scales
    judged = totals(values, True, lambda shard: shard.judge(*known, TOP_K))
    scores = score_rules(rules, judged["products.0"], judged["groups.0"], judged["patterns.0"], 0)
    return SimpleNamespace(**locals())


@pytest.fixture(scope="module")
def found():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(statistics, "SITES_IN_A_CHUNK", 700)
        patch.setattr(selection, "SEARCHED", 10**6)
        found = gloss(made_up_values())
    found.matrix = found.terms.matrix(SITES).toarray()
    found.exact = np.float64(found.values)
    return found


def columns_of(found, unit):
    """[sites, ranks]: where each of a unit's terms holds."""
    members = found.rules.members[unit]
    return (
        np.stack([found.matrix[:, each[each >= 0]].any(axis=1) for each in members], axis=1) * 1.0
    )


def predictions_of(found, unit, count=RANKS):
    columns = columns_of(found, unit)[:, :count]
    ridge = Ridge(selection.RIDGE).fit(columns[~HELD_OUT], found.exact[~HELD_OUT, unit])
    return ridge.coef_, (columns[HELD_OUT] * ridge.coef_).sum(axis=1)


@pytest.mark.parametrize("unit", [0, 1, 5])
def test_each_step_takes_the_term_that_lowers_the_error_most(found, unit):
    terms, chosen = found.terms, columns_of(found, unit)[~HELD_OUT]
    candidates = np.float64(found.matrix[~HELD_OUT][:, terms.usable])
    ease = np.array([ease_of(terms.listed[term], terms) for term in terms.usable])
    ease *= candidates.sum(axis=0) >= 4
    for rank, members in enumerate(found.rules.members[unit]):
        basis = np.linalg.qr(np.column_stack([np.ones(len(chosen)), chosen[:, :rank]]))[0]
        residual = found.exact[~HELD_OUT, unit] - basis @ (basis.T @ found.exact[~HELD_OUT, unit])

        def gain(columns, basis=basis, residual=residual):
            new = (columns**2).sum(axis=0) - ((basis.T @ columns) ** 2).sum(axis=0)
            return (residual @ columns) ** 2 / (new + selection.RIDGE)

        if members[1] < 0:
            assert members[0] == terms.usable[(gain(candidates) * ease).argmax()]
        else:
            assert gain(chosen[:, rank]) * selection.LIST_EASE > 0.95 * max(gain(candidates) * ease)


def test_some_glosses_have_lists_so_the_other_tests_cover_them(found):
    assert (found.rules.members[:, :, 1] >= 0).any()


@pytest.mark.parametrize("unit", UNITS)
def test_every_prefix_has_the_weights_r_and_average_precision_of_scikit_learn(found, unit):
    fitting, values = np.sort(found.exact[~HELD_OUT, unit]), found.exact[HELD_OUT, unit]
    top = values >= fitting[-int(np.ceil(len(fitting) / 100))] - 1e-4 * fitting.std()
    assert found.scores.base_rate[unit] == pytest.approx(top.mean())
    for rank in range(RANKS):
        weights, predicted = predictions_of(found, unit, rank + 1)
        assert found.rules.weights[unit, rank, : rank + 1] == pytest.approx(weights, abs=2e-3)
        r, precision = np.corrcoef(predicted, values)[0, 1], average_precision_score(top, predicted)
        assert found.scores.r[unit, rank] == pytest.approx(r, abs=1e-5)
        assert found.scores.average_precision[unit, rank] == pytest.approx(precision, abs=1e-9)


@pytest.mark.parametrize("unit", [0, 5])
def test_the_interval_resamples_groups_of_texts(found, unit):
    predicted, values = predictions_of(found, unit)[1], found.exact[HELD_OUT, unit]
    names, group = np.unique(group_of(KEYS)[SITES.text][HELD_OUT], return_inverse=True)
    draws = resamples(len(names), 0).astype(int)
    assert set(draws.sum(axis=1)) == {len(names)}
    rs = [np.corrcoef(predicted.repeat(x[group]), values.repeat(x[group]))[0, 1] for x in draws]
    interval = found.scores.r_low[unit], found.scores.r_high[unit]
    assert interval == pytest.approx(np.percentile(rs, [2.5, 97.5]), abs=1e-5)


def test_the_table_holds_every_tokens_mean(found):
    words = np.array([token.spelling for token in SITES.tokens])[SITES.token]
    fitting, values = words[~HELD_OUT], found.exact[~HELD_OUT]
    means = {word: values[fitting == word].mean(axis=0) for word in set(fitting)}
    predicted = np.array([means.get(word, values.mean(axis=0)) for word in words[HELD_OUT]])
    expected = [np.corrcoef(predicted[:, u], found.exact[HELD_OUT, u])[0, 1] for u in UNITS]
    r = table_r(found.judged["table.0"], found.judged["groups.0"])
    assert r == pytest.approx(expected, abs=1e-5)

    common = [word for word in means if (fitting == word).sum() >= 4]
    counts = found.fitted["counts"][list(found.terms.table.values())]
    best = np.array(list(found.terms.table))[top_tokens(found.table, counts, 3)]
    assert best.tolist() == [sorted(common, key=lambda x: -means[x][u])[:3] for u in UNITS]


def test_peaks_are_each_texts_highest_with_the_values_around_them(found):
    peaks = merge("peaks", found.fitted["peaks"], found.judged["peaks"])
    for unit in UNITS:
        texts = np.split(found.values[:, unit], SITES.edges[1:-1])
        tops = np.array([text.max() for text in texts])
        assert peaks[unit]["text_id"].tolist() == np.argsort(-tops, kind="stable")[:TOP_K].tolist()
        for _, text_id, place, around in peaks[unit]:
            assert place == texts[text_id].argmax()
            window = texts[text_id][max(place - examples.BEFORE, 0) : place + examples.AFTER + 1]
            assert around[~np.isnan(around)].tolist() == window.tolist()
        halfway = (found.values[~HELD_OUT, unit].min() + found.values[~HELD_OUT, unit].max()) / 2
        distance = np.where(is_held_out(KEYS) & (tops != 0), np.abs(tops - halfway), np.inf)
        assert found.judged["lower.0.5"][unit]["text_id"] == distance.argmin()


@pytest.mark.parametrize("unit", UNITS)
def test_misses_are_the_largest_errors_of_scikit_learns_prediction(found, unit):
    columns, values = columns_of(found, unit), found.exact[:, unit]
    ridge = Ridge(selection.RIDGE).fit(columns[~HELD_OUT], values[~HELD_OUT])
    assert found.margins.intercepts[unit] == pytest.approx(ridge.intercept_, abs=1e-3)
    for kind, sign in (("low", 1), ("high", -1)):
        errors = np.split(sign * (values - ridge.predict(columns)), SITES.edges[1:-1])
        worst = np.where(is_held_out(KEYS), [each.max() for each in errors], 0)
        expected = [x for x in -np.sort(-worst)[:2] if x > np.ptp(values[~HELD_OUT]) / 8]
        misses = [x for x in found.judged[f"{kind}.0"][unit] if x["text_id"] >= 0]
        assert [errors[x["text_id"]][x["place"]] for x in misses] == pytest.approx(expected)
        for _, text_id, place, around in misses:
            assert around[examples.BEFORE] == values[SITES.edges[text_id] + place]


def test_a_pattern_has_a_bit_for_each_term_that_holds(found, monkeypatch):
    monkeypatch.setattr("unitgloss.glosses.predictions.RUNS_AT_ONCE", 7)
    rng = np.random.default_rng(0)
    units, runs = rng.choice(UNITS, 40), np.sort(rng.integers(len(SITES) + 1, size=(40, 2)))
    bits = term_bits(found.rules, len(found.terms))
    every = [columns_of(found, unit) @ 2 ** np.arange(RANKS) for unit in UNITS]
    expected = np.hstack([every[unit][slice(*run)] for unit, run in zip(units, runs, strict=True)])
    patterns = patterns_along(bits, found.terms.matrix(SITES), units, runs)
    np.testing.assert_array_equal(patterns, expected)


@settings(max_examples=50)
@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(0, 4), st.integers(0, 4)), min_size=1))
def test_average_precision_from_counts_is_that_of_the_sites(groups):
    groups = [(0, 1, 0), *(group for group in groups if group[1] + group[2])]
    predicted, top, others = np.array(groups).T
    truth = np.concatenate([[True] * a + [False] * b for _, a, b in groups])
    expected = average_precision_score(truth, predicted.repeat(top + others))
    assert average_precision(predicted[None] * 1.0, top + others, top) == pytest.approx([expected])
