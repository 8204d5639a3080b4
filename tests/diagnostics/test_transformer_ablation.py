"""`ablate` on causal transformers, held to hooks in transformers and to a planted neuron."""

import numpy as np
import pytest

from architectures import NEURONS
from causal_models import silencing
from suites import write_pairs
from support import query
from unitgloss.common import UserError
from unitgloss.diagnostics import ablate
from unitgloss.text.suites.formulas import Region, parse_formula

RIVALS = [("The river", "a", "south"), ("A", "south", "a"), ("Those old rivers", "south", "a")]
PHRASES = [("The river", "flows .", "flow on"), ("", "A cat", "The cats")]


def write_conditions(path, pairs):
    rows = [f"{index},{','.join(pair)}" for index, pair in enumerate(pairs)]
    path.write_text("\n".join(["condition,prefix,good,bad", *rows]))
    return path


@pytest.mark.parametrize("pairs", [RIVALS, PHRASES], ids=["by logits", "by probabilities"])
def test_an_ablation_equals_zeroing_the_unit_in_transformers(causal, pairs, tmp_path):
    assert all(len(causal.ids(f" {word}")) == 2 for word in ("a", "south"))
    data, group = write_conditions(tmp_path / "pairs.csv", pairs), "attention0:1,residual0:2,ffn1:3"
    result = ablate(causal.path, data, tmp_path / "run", layers="ffn0", group=group, controls=1)

    def margin(pair, ablated=""):
        units = (name.split(":") for name in ablated.split(",") if name)
        changes = {layer: silencing(int(unit)) for layer, unit in units}
        good, bad = (causal.surprisals(f"{pair[0]} {x}".strip(), **changes) for x in pair[1:])
        return bad.sum() - good.sum()

    margins, effects = (result.table(f"ablation_{x}").to_pylist() for x in ("margins", "effects"))
    assert len(margins) == (NEURONS + 1) * len(pairs)
    assert max(abs(row["harm"]) for row in margins) > 0.1
    for row, effect in zip(margins, effects, strict=True):
        pair = pairs[int(row["condition"])]
        expected = margin(pair), margin(pair, row["ablated"])
        assert (row["intact"], row["margin"]) == pytest.approx(expected, abs=1e-3)
        assert (effect["intact"], effect["accuracy"]) == tuple(np.greater(expected, 0))


@pytest.fixture(scope="module")
def screened(planted_gpt, tmp_path_factory):
    folder = tmp_path_factory.mktemp("screened")
    pairs = [
        (f"{start} of", "south", "a") for start in ("One", "Rivers", "The end", "A lot", "Two")
    ]
    data = write_pairs(folder / "pairs.csv", pairs)
    return data, ablate(planted_gpt.path, data, folder / "run.duckdb", controls=19, screen_items=3)


def test_the_screen_finds_a_planted_neuron_in_a_fraction_of_the_ablations(
    planted_gpt, screened, cli
):
    _, result = screened
    found = "SELECT ablated, items, intact, accuracy, control_accuracy, p_value"
    harmful = query(result, f"{found} FROM ablation_effects WHERE harm > 0")
    assert harmful == [(f"ffn1:{planted_gpt.unit}", 5, 1, 0, 1, 1 / 20)]
    [(made,)] = query(
        result, "SELECT (FROM _ablations SELECT count(*)) + count(*) FROM ablation_screen"
    )
    assert made < 2 * 1000 / 5
    status, output, _ = cli("show", result.db, result.diagnosis)
    assert status == 0
    assert f"ffn1:{planted_gpt.unit}" in output


def test_a_screened_units_controls_are_random_units_and_not_other_finalists(screened):
    _, result = screened
    margins = """
        SELECT layer, kind, margin, control_margin, p_value
        FROM ablation_margins JOIN _ablations USING (ablated, layer)
    """
    rows = query(result, margins)
    assert sum(kind == "screened" for _, kind, *_ in rows) >= 18
    for layer, kind, margin, control, p_value in rows:
        pool = [row[2] for row in rows if row[:2] == (layer, "unit")]
        assert len(pool) == 19
        if kind == "unit":
            pool.remove(margin)
        assert control == pytest.approx(np.mean(pool))
        assert p_value == (1 + sum(other <= margin for other in pool)) / (1 + len(pool))


def test_each_round_halves_the_most_harmful_groups_of_the_last(screened):
    rows = query(
        screened[1], 'FROM ablation_screen SELECT round, layer, units ORDER BY harm DESC, "group"'
    )

    def units(number, most=None):
        groups = [row for row in rows if row[0] == number][:most]
        return sorted((layer, unit) for _, layer, group in groups for unit in group)

    assert units(1) == [(layer, unit) for layer in ("ffn0", "ffn1") for unit in range(1000)]
    for number in range(2, max(rows)[0] + 1):
        assert units(number) == units(number - 1, 20)


def test_a_screen_resumes_and_is_replaced_as_a_whole(planted_gpt, screened, tmp_path, monkeypatch):
    data, first = screened
    db, options = tmp_path / "run.duckdb", {"controls": 19, "screen_items": 3}
    ablate(planted_gpt.path, data, db, screen=1, layers="ffn0", **options)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("unitgloss.diagnostics.behaviour.screen.Screen._finalists", lambda *_: 1 / 0)
        ablate(planted_gpt.path, data, db, **options)
    again = ablate(planted_gpt.path, data, db, **options)
    for table in ("ablation_screen", "ablation_margins"):
        assert again.table(table) == first.table(table)


def test_mistakes_are_named(planted_gpt, tiny, tmp_path):
    for model, options, cause in [
        (planted_gpt.path, {"group": "ffn1:1", "screen": 3}, "give --layers too"),
        (planted_gpt.path, {"group": "3"}, "as in ffn1:5"),
        (planted_gpt.path, {"layers": "lstm0"}, "Give attention0, ffn0"),
        (tiny, {}, "does not predict the next word"),
    ]:
        with pytest.raises(UserError, match=cause):
            ablate(model, "agreement", tmp_path / "run.duckdb", **options)
    assert not (tmp_path / "run.duckdb").exists()


def test_a_formula_holds_where_its_margin_is_positive():
    formula = parse_formula("[(1;%a%) - 1 < (1;%b%) & (2;%a%) > 0.5] | (1;%a%) + (1;%b%) > 2")
    regions = [Region("a", 1), Region("b", 1), Region("a", 2)]
    values = dict(zip(regions, np.random.default_rng(0).normal(size=(3, 200)), strict=True))
    holds = formula.evaluate(values)
    assert 0 < holds.mean() < 1
    assert (holds == (formula.evaluate(values, margin=True) > 0)).all()
