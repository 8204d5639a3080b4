"""A CNN whose units were built to detect known strings."""

import numpy as np
import pytest

from support import ALPHABET, query, sample_rows, tiny_model
from unitgloss.jobs import explain

PLANTED = ["ing", " river ", " the village "]
DEAD, CONSTANT = len(PLANTED), len(PLANTED) + 1


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    """Characters are one-hot, and a unit's bias lets it fire only where all of them match."""
    size = len(ALPHABET) + 2
    weight, bias = np.zeros((CONSTANT + 1, size, 13)), np.zeros(CONSTANT + 1)
    for unit, string in enumerate(PLANTED):
        bias[unit] = 1 - len(string)
        for offset, character in enumerate(string):
            weight[unit, ALPHABET.index(character) + 2, offset] = 1
    bias[CONSTANT] = 0.3
    folder = tmp_path_factory.mktemp("planted")
    model = tiny_model(folder / "model", weights=(np.eye(size), (weight, bias, 6)))
    return explain(model, [row["text"] for row in sample_rows()], folder / "run.duckdb")


@pytest.mark.parametrize(
    ("unit", "concept", "kind"),
    [(0, "ing", "morpheme"), (1, "river", "word"), (2, "the village", "phrase")],
)
def test_the_first_concept_is_what_was_planted(db, unit, concept, kind):
    first = "SELECT concept, kind FROM alignments WHERE unit = ? AND rank = 1"
    assert query(db, first, unit) == [(concept, kind)]
    figures = "SELECT interpretable, replicate, inclusion FROM units NATURAL JOIN selectivity"
    [(interpretable, replicate, inclusion)] = query(db, f"{figures} WHERE unit = ?", unit)
    assert interpretable
    assert replicate > 1 > inclusion > 0


@pytest.mark.parametrize("unit", [DEAD, CONSTANT])
def test_a_dead_unit_gives_nulls(db, unit):
    assert query(db, "SELECT dead, interpretable FROM units WHERE unit = ?", unit) == [(True, None)]
    assert query(db, "FROM selectivity WHERE unit = ?", unit) == [("conv0", unit, *[None] * 4)]
    assert query(db, "FROM alignments WHERE unit = ?", unit) == []
    assert query(db, "FROM doa WHERE unit = ?", unit) == []


def test_ties_among_top_texts_go_to_the_lower_id(db):
    top = query(db, "SELECT text_id FROM top_texts WHERE unit = ? ORDER BY rank", DEAD)
    assert top == [(text_id,) for text_id in range(10)]


def test_a_dead_units_card_says_so(db, cli):
    status, out, _ = cli("show", db, "conv0", DEAD)
    assert status == 0
    assert "is dead" in out
