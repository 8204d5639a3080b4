"""`ablate`, held to a planted unit and to PyTorch with a unit's outgoing weights zeroed."""

import copy
from functools import partial

import numpy as np
import pytest

from naive_surprisal import ending_surprisal, random_pairs
from planted_lstm import LOCK_UNIT, NUMBER_UNIT
from recurrent_models import WORDS, random_lm
from servers import Triton
from suites import write_pairs
from support import query
from unitgloss.analysis import open_run
from unitgloss.diagnostics import ablate, decompose, score
from unitgloss.export import export_model
from unitgloss.report.figures import images
from unitgloss.report.figures.sections import behaviour

PLANTED = f"lstm1:{NUMBER_UNIT}"


@pytest.fixture(scope="module")
def ablated(planted_lstm, tmp_path_factory):
    db = tmp_path_factory.mktemp("ablated") / "run.duckdb"
    score(planted_lstm, "agreement", db, limit=10)
    groups = [f"{PLANTED},lstm1:0", [("lstm1", 1), ("lstm0", 7)]]
    return ablate(planted_lstm, "agreement", db, limit=10, layers="all", group=groups, controls=19)


def without(module, depth, unit):
    module = copy.deepcopy(module)
    above = module.rnn.all_weights[depth + 1 :]
    for weight in (
        module.rnn.all_weights[depth][1],
        above[0][0] if above else module.decoder.weight,
    ):
        weight.data[:, unit] = 0
    return module


def test_ablation_finds_the_planted_number_unit(ablated, cli):
    harms_only_across_an_attractor = """
        SELECT ablated FROM ablation_effects WHERE unit IS NOT NULL GROUP BY ablated
        HAVING bool_and(intact = 1 AND harm = (condition IN ('SP', 'PS'))::INTEGER)
    """
    found = query(ablated.db, f"{harms_only_across_an_attractor} ORDER BY ablated")
    assert found == [(f"lstm1:{LOCK_UNIT}",), (PLANTED,)]  # its guard is needed as much as it is
    status, output, _ = cli("show", ablated.db, ablated.diagnosis)
    assert status == 0
    assert PLANTED in output


def test_a_groups_controls_have_as_many_units_of_each_layer(ablated):
    drawn = query(ablated.db, "SELECT ablated, \"columns\" FROM _ablations WHERE kind = 'control'")
    depths = {(name, *sorted(column // 8 for column in set(columns))) for name, columns in drawn}
    assert depths == {(f"lstm1:0,{PLANTED}", 1, 1), ("lstm0:7,lstm1:1", 0, 1)}

    controls = """
        SELECT correct / items FROM _ablations JOIN _ablated_counts USING (diagnosis, ablation_id)
        JOIN _ablated_conditions USING (diagnosis, condition_id) WHERE kind = 'control' AND
    """
    own = f"suite = 'nounPP' AND condition = 'SP' AND ablated = 'lstm1:0,{PLANTED}'"
    values = [value for (value,) in query(ablated.db, controls + own)]
    measures = "SELECT accuracy, control_accuracy, p_value FROM ablation_effects WHERE"
    [found] = query(ablated.db, f"{measures} {own}")
    assert found == pytest.approx((0, sum(values) / 19, (1 + values.count(0)) / 20))


@pytest.mark.parametrize(("cell", "one_word"), [("lstm", True), ("lstm", False), ("gru", True)])
def test_a_mask_equals_zeroing_the_units_outgoing_weights(cell, one_word, tmp_path, monkeypatch):
    monkeypatch.setattr("unitgloss.diagnostics.behaviour.ablation.SHARD", 3)
    monkeypatch.setattr("unitgloss.diagnostics.behaviour.ablation.BLOCK", 9)
    module = random_lm(cell, layers=3, units=3)
    for weight in module.parameters():
        weight.data *= 4
    module.decoder.bias.data.zero_()
    pairs = [(p, "runs", "run") if one_word else (p, *ends) for p, *ends in random_pairs(20)]
    rows = [f"{index},{','.join(pair)}" for index, pair in enumerate(pairs)]
    (tmp_path / "pairs.csv").write_text("\n".join(["condition,prefix,good,bad", *rows]))
    model = export_model(module, tmp_path / "model", tokenizer=WORDS)
    result = ablate(model, tmp_path / "pairs.csv", tmp_path / "run.duckdb")

    def holds(network, prefix, good, bad):
        return ending_surprisal(network, prefix, good) < ending_surprisal(network, prefix, bad)

    effects = result.table("ablation_effects").to_pylist()
    networks = {f"{cell}{d}:{u}": without(module, d, u) for d in range(3) for u in range(3)}
    intact = [holds(module, *pair) for pair in pairs]  # under a mask of ones
    assert len(effects) == 9 * 20
    assert any(row["harm"] for row in effects)
    for row in effects:
        index = int(row["condition"])
        expected = intact[index], holds(networks[row["ablated"]], *pairs[index])
        assert (row["intact"], row["accuracy"]) == expected


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--group", "5,6"], "as in lstm1:5"),
        (["--group", "lstm1:8"], "units are 0 to 7"),
        (["--layers", "lstm1.c"], "Give lstm0, lstm1"),
        (["--controls", "0"], "at least 1"),
        ([], "none of these items"),
    ],
)
def test_mistakes_are_named(flags, cause, planted_lstm, tmp_path, cli):
    pairs, db = write_pairs(tmp_path / "a.csv", [("It", "purrs", "purr")]), tmp_path / "run.duckdb"
    status, _, error = cli("ablate", planted_lstm, pairs, "--db", db, *flags)
    assert status == 2
    assert cause in error
    assert not db.exists()


@pytest.mark.slow
def test_every_section_has_rows_and_the_planted_unit_is_named(ablated):
    with open_run(ablated) as run:
        rows = {each.name: run.sql(each.query) for each in behaviour.SCORES + behaviour.ABLATIONS}
    assert all(map(len, rows.values()))
    assert str(NUMBER_UNIT) in rows["ablated_units"]["name"].to_pylist()
    images.render(behaviour.ABLATIONS[-1].draw, rows["ablated_groups"][:4], "")


def test_triton_gives_the_same_scores_and_effects(planted_lstm, loopback_only, tmp_path):
    rows = [("The king near the ships", "writes", "write"), ("The kings", "write .", "writes .")]
    with Triton(planted_lstm.parent) as server:
        for count in (1, 2):  # by logits, and by probabilities
            data, tables = write_pairs(tmp_path / f"{count}.csv", rows[:count]), []
            for db, backend in (("here", {}), ("there", {"triton": server.address})):
                tables += [
                    score(planted_lstm, data, tmp_path / db, **backend).table("outcomes"),
                    ablate(planted_lstm, data, tmp_path / db, **backend).table("ablation_effects"),
                ]
            assert tables[:2] == tables[2:]
        split = partial(decompose, planted_lstm, data, agreement=True)
        results = split(tmp_path / "here"), split(tmp_path / "there", triton=server.address)
    logits = "SELECT logit FROM contributions ORDER BY focus_id, position"
    np.testing.assert_allclose(*(query(result, logits) for result in results), atol=1e-4)
