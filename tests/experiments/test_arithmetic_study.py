"""The arithmetic study, at a size that only shows whether its numbers are the right ones."""

import numpy as np
import pytest
import torch

from support import query
from unitgloss.analysis import open_run
from unitgloss.diagnostics import decompose
from unitgloss.experiments.arithmetic import study_arithmetic
from unitgloss.export import load_module
from unitgloss.models.recurrent.arithmetic import IDS
from unitgloss.report.figures import images
from unitgloss.report.figures.sections import arithmetic
from unitgloss.text.arithmetic import expressions, recursive, value_of

pytestmark = pytest.mark.slow

OPTIONS = {"seeds": 2, "examples": 60, "epochs": 1, "units": 4}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return study_arithmetic(tmp_path_factory.mktemp("study"), cells=["gru", "srn"], **OPTIONS)


def predictions(study, name, drawn, padding=0):
    ids = torch.tensor([[IDS[token] for token in each] + [0] * padding for each in drawn])
    return load_module(study.db.parent / "models" / name)(ids)[:, -1 - padding, 0].detach().numpy()


def error(study, name, language, count, purpose):
    drawn = expressions(language, count, purpose)
    return np.mean((predictions(study, name, drawn) - list(map(value_of, drawn))) ** 2)


def test_errors_are_pytorchs_and_the_best_is_chosen_on_validation_data(study):
    languages = ("L1", "L2", "L4", "L5", "L7")
    validation = {
        name: np.mean([error(study, name, each, 20, "validation") for each in languages])
        for name in ("gru0", "gru1", "srn0", "srn1")
    }
    for row in study.table("arithmetic_errors").to_pylist():
        name = f"{row['cell']}{row['seed']}"
        assert row["validation_error"] == pytest.approx(validation[name], rel=1e-4)
        if row["language"] in ("L3", "L9R"):
            expected = error(study, name, row["language"], 60, "test")
            assert row["error"] == pytest.approx(expected, rel=1e-4)
    best = min("gru0", "gru1", key=validation.get)
    assert validation[best] < 36.7 * np.mean([1, 2, 4, 5, 7])
    assert study.db.stem == best
    [(found,)] = query(study.db, "SELECT best FROM arithmetic_cells WHERE cell = 'gru' LIMIT 1")
    assert found == pytest.approx(error(study, best, "L1", 60, "test"), rel=1e-4)


def test_padding_and_company_never_change_a_prediction(study, tmp_path):
    drawn = expressions("L1", 2, "test") + expressions("L3", 2, "test")
    texts = [" ".join(each) for each in drawn]
    result = decompose(study.db.parent / "models" / "gru0", texts, tmp_path / "db")
    assert result.diagnosis == "decompose:text"
    last = "SELECT arg_max(logit, position) FROM contributions GROUP BY item_id ORDER BY item_id"
    padded = [predictions(study, "gru0", [each], padding=12 - len(each)) for each in drawn]
    np.testing.assert_allclose(query(result.db, last), padded, atol=1e-4)


def test_a_strategys_r_is_that_of_its_probes_readout(study):
    readout = """
        SELECT predicted_value FROM probe_predictions JOIN sequences USING (diagnosis, item_id)
        WHERE subset = 'L9' AND target = 'recursive result' AND probe = 'trained'
        ORDER BY item_id, position
    """
    true = [step.result for each in expressions("L9", 10, "test") for step in recursive(each)]
    r = "SELECT r FROM arithmetic_strategies WHERE language = 'L9' AND strategy = 'recursive'"
    expected = np.corrcoef(true, np.ravel(query(study.db, readout)))[0, 1]
    assert query(study.db, r) == [(pytest.approx(expected),)]
    with open_run(study) as run:
        for section in arithmetic.SECTIONS:
            images.render(section.draw, run.sql(f"{section.query} LIMIT 6"), "")


def test_the_commands_resume_and_refuse_other_settings(study, cli):
    out, flags = study.db.parent, [f"--{name}={value}" for name, value in OPTIONS.items()]
    status, printed, progress = cli("arithmetic", "--out", out, *flags, "--cells", "gru,srn")
    assert status == 0
    assert "L9R" in printed
    assert "cumulative" in printed
    assert "epoch 1/1" not in progress
    train = ["train", "arithmetic", "--out", out / "checkpoints" / "gru0", *flags[1:]]
    assert "validation mean squared error" in cli(*train)[1]
    status, _, refusal = cli(*train, "--cell=lstm")
    assert status == 2
    assert "another cell" in refusal
