"""The solvers and weight masking, against planted weights and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, Ridge

from unitgloss.diagnostics.probes.regression import Design
from unitgloss.diagnostics.probes.weight_masks import importances, masking_curves


def correlated(seed, samples=300, units=6):
    rng = np.random.default_rng(seed)
    return np.float32(rng.normal(size=(samples, units)) @ rng.normal(size=(units, units)) + 3), rng


@given(st.integers(0, 1000))
@settings(max_examples=10)
def test_a_planted_linear_target_is_recovered_without_regularisation(seed):
    states, rng = correlated(seed)
    states[:, 4] = 0.7  # a dead unit gets no weight
    weights = rng.normal(size=6) * [1, 1, 1, 1, 0, 1]
    probe = Design(states).fit(states @ weights - 2, penalty=0)
    assert (*probe.weights[:, 0], *probe.bias) == pytest.approx([*weights, -2], abs=1e-4)


def test_ridge_regression_is_scikit_learns():
    states, rng = correlated(0)
    values, units = states[:, 0] + rng.normal(size=300), np.array([0, 2, 5])
    probe, expected = Design(states).fit(values, 50, units), Ridge(50).fit(states[:, units], values)
    assert probe.weights[units, 0] == pytest.approx(expected.coef_, abs=1e-5)
    assert probe.predict(states) == pytest.approx(expected.predict(states[:, units]), abs=1e-4)


@pytest.mark.parametrize("classes", [2, 4])
def test_logistic_regression_is_scikit_learns(classes):
    states, rng = correlated(1)
    labels = 10 * (states[:, :classes] + rng.normal(size=(300, classes))).argmax(axis=1)
    probe = Design(states).fit(labels, penalty=2)
    expected = LogisticRegression(C=0.5, tol=1e-9, max_iter=2000).fit(np.float64(states), labels)
    assert probe.weights.T[-len(expected.coef_) :] == pytest.approx(expected.coef_, abs=0.01)
    assert np.mean(probe.predict(states) == expected.predict(states)) > 0.99


def test_a_probe_with_one_class_or_no_varying_unit_gives_the_commonest():
    states, _ = correlated(2)
    assert set(Design(states).fit(np.full(300, 7), 1).predict(states)) == {7}
    labels = np.arange(300) % 4 // 3
    assert set(Design(states * 0 + 0.3).fit(labels, 0).predict(states)) == {0}


@pytest.mark.parametrize("classifies", [False, True])
def test_masking_finds_a_local_code_and_has_exact_ends(classifies):
    rng = np.random.default_rng(3)
    states = np.float32(rng.normal(size=(600, 8)) * [9, 1, 1, 0.01, 1, 1, 1, 1] + 2)
    values = np.int64(states[:, 3] > 1.995) if classifies else np.float64(states[:, 3])
    design = Design(states[:400])
    probe, held_out = design.fit(values[:400], 1e-5), (states[400:], values[400:])
    order = np.argsort(-importances(probe, design))
    rows = masking_curves(probe, design, order, values[:400], held_out, 1e-5, 0).to_pylist()
    predicted = probe.predict(states[400:])
    whole = (
        np.mean(predicted == values[400:])
        if classifies
        else np.corrcoef(predicted, values[400:])[0, 1]
    )
    assert order[0] == 3
    assert len(set(probe.keeping(order[:0], design.means).predict(states))) == 1
    for refitted in (False, True):
        top = {(r["action"], r["k"]): r["top"] for r in rows if r["refitted"] == refitted}
        assert top["keep", 8] == top["remove", 0] == whole
        assert top["keep", 0] == top["remove", 8] == (values[400:].mean() if classifies else 0)
        assert top["keep", 1] > 0.97 and top["remove", 1] < 0.75
