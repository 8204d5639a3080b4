"""Sparse values must give what the same values give densely."""

import numpy as np
import pytest
from scipy import sparse

from support import small_corpus
from unitgloss.glosses import fitting_sums
from unitgloss.glosses.catalogue import choose_terms
from unitgloss.glosses.examples import Margins
from unitgloss.glosses.gram import Gram, count_pairs
from unitgloss.glosses.halves import Shard
from unitgloss.glosses.predictions import margins_of
from unitgloss.glosses.scores import score_rules, table_r
from unitgloss.glosses.sparse import selection
from unitgloss.glosses.sparse.shard import SparseShard
from unitgloss.glosses.terms import NO_TERM
from unitgloss.glosses.values import site_reader
from unitgloss.serving.model import load_model

DENSITIES = [0, 0.002, 0.01, 0.05, 0.3, 1]


@pytest.fixture(scope="module")
def prepared(tiny):
    sites = site_reader(load_model(tiny)).read(small_corpus(90))
    terms = choose_terms(sites, {}, causal=False)
    gram = Gram(len(terms.usable))
    gram.add(*count_pairs(terms, sites))
    return sites, terms, selection.SparseSelector(terms, gram, len(sites))


def shards(sites, values):
    """A dense shard and a sparse one."""
    texts = np.arange(len(sites.counts))
    common = texts[::-1].copy(), texts % 7, sites, np.zeros(values.shape[1], bool)

    def values_of(run):
        return values[sites.edges[run.start] : sites.edges[run.stop]].copy()

    return Shard(*common, values_of), SparseShard(*common, lambda x: sparse.csr_array(values_of(x)))


def assert_same_examples(found, expected):
    np.testing.assert_array_equal(found["text_id"], expected["text_id"])
    real = expected["text_id"] >= 0
    for field in ("score", "place", "around"):
        np.testing.assert_array_equal(found[field][real], expected[field][real])


@pytest.mark.parametrize("seed", range(45, 57))
def test_the_statistics_of_both_halves_are_the_dense_ones(prepared, seed):
    sites, terms, selector = prepared
    rng, shape = np.random.default_rng(seed), (len(sites), len(DENSITIES))
    fitting_values, held_out = np.float32(
        rng.integers(1, 6, (2, *shape)) * (rng.random((2, *shape)) < DENSITIES)
    )
    dense, found = (dict(x.fit(terms, len(sites), 3)) for x in shards(sites, fitting_values))
    for name in ("counts", "top", "moments", "highest", "lowest", "broken"):
        np.testing.assert_allclose(found[name], dense[name], err_msg=name)
    np.testing.assert_array_equal(found["sums.0"].toarray().T, dense["sums.0"])
    assert_same_examples(found["peaks"], dense["peaks"])

    scales = fitting_sums.Scales.of(dense, np.zeros(shape[1], bool))
    rules = selector.select(dense["sums.0"], scales.mean, scales.variance, 5)
    rest = dense["counts"], terms, len(sites), scales.mean
    tables = (
        fitting_sums.token_table(dense["sums.0"], *rest),
        selection.token_table(found["sums.0"], *rest),
    )
    np.testing.assert_allclose(tables[1].toarray().T, tables[0], atol=1e-6)

    # Without intercepts, as a sparse shard has no miss where the unit and its terms are silent.
    _, least = margins_of(rules, scales, dense["counts"] / len(sites))
    margins = Margins(np.zeros_like(least), least)
    dense, found = (
        dict(shard.judge(terms, [rules], [table], [margins], scales, 3))
        for shard, table in zip(shards(sites, held_out), tables, strict=True)
    )
    for name in ("firing", "patterns.0", "highest", "lowest"):
        np.testing.assert_array_equal(found[name], dense[name], err_msg=name)
    for name in ("peaks", "lower.0.75", "lower.0.25"):
        assert_same_examples(found[name], dense[name])
    for name in ("low.0", "high.0"):  # rounding may break a tie either way
        np.testing.assert_allclose(found[name]["score"], dense[name]["score"], atol=1e-5)
        same = found[name][["text_id", "place"]] == dense[name][["text_id", "place"]]
        same &= dense[name]["text_id"] >= 0
        assert same.any()
        np.testing.assert_array_equal(found[name]["around"][same], dense[name]["around"][same])
    ours, theirs = (
        [
            *score_rules(rules, x["products.0"], x["groups.0"], x["patterns.0"], 0),
            table_r(x["table.0"], x["groups.0"]),
        ]
        for x in (found, dense)
    )
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-3)


@pytest.mark.parametrize("widths", [(), (4, 10**6)])
def test_a_rule_is_the_ridge_fit_of_terms_that_hold_at_two_firings(prepared, widths, monkeypatch):
    monkeypatch.setattr(selection, "WIDTHS", widths)
    sites, terms, selector = prepared
    rng = np.random.default_rng(0)
    values = np.float32(rng.random((len(sites), 5)) < [0, 0, 0.003, 0.05, 0.2])
    values[7, 1] = 1
    river = np.array([token.spelling == "river" for token in sites.tokens])[sites.token]
    values = np.column_stack([values, 3 * np.float32(river)])
    found = dict(shards(sites, values)[1].fit(terms, len(sites), 3))
    rules = selector.select_sparse(
        found["sums.0"], fitting_sums.Scales.of(found, np.zeros(6, bool)), 4
    )
    assert (rules.members[:2] == NO_TERM).all()  # it never fires, or once
    matrix = terms.matrix(sites).toarray().astype(float)
    np.testing.assert_array_equal(matrix[:, rules.members[5, 0, 0]], river)
    for unit in range(3, 6):
        used = [each[each != NO_TERM] for each in rules.members[unit] if each[0] != NO_TERM]
        x = np.column_stack([matrix[:, each].sum(axis=1) for each in used])
        assert not widths or ((values[:, unit] > 0) @ matrix[:, np.hstack(used)]).min() >= 2
        x -= x.mean(axis=0)
        weights = np.linalg.solve(x.T @ x + 2 * np.eye(len(used)), x.T @ values[:, unit])
        np.testing.assert_allclose(rules.weights[unit, -1, : len(used)], weights, atol=1e-5)


def test_a_broken_site_counts_as_0_for_every_unit(prepared):
    sites, terms, _ = prepared
    values = np.zeros((len(sites), 3), np.float32)
    values[4, 0], values[9, 1] = np.nan, 2
    found = dict(shards(sites, values)[1].fit(terms, len(sites), 3))
    assert found["broken"] == 3
    assert found["highest"].tolist() == [0, 2, 0]
