"""The user's own cleaning of a corpus, and the options that change what a model is sent."""

import sys

import pytest

from support import query
from unitgloss.common import UserError
from unitgloss.jobs import explain, sweep

CLEANING = """
def unquote(text):
    return "\\n".join(line for line in text.splitlines() if not line.startswith(">"))
def broken(text):
    return text.split()[1]
def silent(text):
    pass
"""


@pytest.fixture
def mails(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "cleaning.py").write_text(CLEANING)
    (tmp_path / "mails.csv").write_text('text\n"> Old\nNew  one"\n> Old\n"New one\n> x"\nLast\n')
    yield tmp_path / "mails.csv"
    sys.modules.pop("cleaning", None)


def test_it_sees_texts_as_they_were_written_and_every_row_is_accounted_for(tiny, mails, cli):
    command = ("sweep", tiny, mails, "--db", "run.duckdb")
    assert cli(*command, "--preprocess", "cleaning:unquote")[0] == 0
    assert query("run.duckdb", "SELECT text FROM texts") == [("New one",), ("Last",)]
    assert query("run.duckdb", "SELECT reason FROM skipped") == [("empty",), ("duplicate",)]
    assert "another corpus" in cli(*command)[2]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cleaning", "takes module:function"),
        ("cleaning:nothing", "Cannot load"),
        ("nowhere:f", "Cannot load"),
        ("cleaning:broken", "line 7: --preprocess raised IndexError"),
        ("cleaning:silent", "returned NoneType"),
    ],
)
def test_its_faults_are_named_and_leave_no_run(name, message, tiny, mails):
    with pytest.raises(UserError, match=message):
        sweep(tiny, mails, "run.duckdb", preprocess=name)
    assert not list(mails.parent.glob("*duckdb*"))


def test_targets_follow_their_lines_past_skipped_ones(tiny, tmp_path):
    (tmp_path / "a.en").write_text("One\n\nOne\nTwo\nThree\n")
    (tmp_path / "a.de").write_text("Eins\nLeer\nEin\nZwei\n\n")
    db = sweep(tiny, tmp_path / "a.en", tmp_path / "run.duckdb", targets=tmp_path / "a.de")
    expected = [("One", "Eins", 1), ("Two", "Zwei", 4), ("Three", None, 5)]
    assert query(db, "SELECT text, target, line FROM texts") == expected


def test_repeats_gives_a_candidate_that_many_copies(classifier, tmp_path):
    db = explain(classifier.folder, ["An old river", "A film"], tmp_path / "b.duckdb", repeats=10)
    rows = query(
        db, "SELECT unit, concept, doa FROM doa NATURAL JOIN concepts WHERE layer = 'conv1'"
    )
    assert rows
    for unit, concept, doa in rows:
        assert doa == pytest.approx(classifier.run(" ".join([concept] * 10))[0][1][unit], abs=1e-5)
