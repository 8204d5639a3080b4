"""What the commands print."""

import csv
import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest

from support import query
from unitgloss.common import progress
from unitgloss.common.spreadsheets import write_csv
from unitgloss.jobs import explain

HOSTILE = "[bold]x[/bold] \x1b]0;title\x07 :smile:"


@pytest.fixture(scope="module")
def hostile_run(tiny, tmp_path_factory):
    texts = [HOSTILE, "=1+1 and more", "İİ 🙂 River"]
    return explain(tiny, texts, tmp_path_factory.mktemp("hostile") / "run.duckdb", top_m=99)


def test_explain_prints_results_and_progress_apart(tiny, corpus, tmp_path, cli):
    status, out, error = cli("explain", tiny, corpus, "--db", tmp_path / "run.duckdb")
    assert status == 0
    assert "80 texts" in out
    assert re.search(r"^conv1 +10 ", out, re.MULTILINE)
    assert error.index("of disk") < error.index("sweep: 80/80 texts")


def test_a_log_gets_rate_and_time_left(monkeypatch, capsys):
    now = [0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    with progress.Progress("sweep", "texts", total=1000, done=100) as counter:
        now[0] = 20
        counter.advance(100)
        assert capsys.readouterr().err == "sweep: 200/1,000 texts, 5 a second, 0:02:40 left\n"


def test_a_layers_table_and_a_card_show_the_aligned_concepts(finished_run, cli):
    where = "WHERE layer = 'conv0' AND unit = 0 ORDER BY rank"
    labels = [
        ("[#]" if kind == "morpheme" else "") + concept
        for concept, kind in query(finished_run, f"SELECT concept, kind FROM alignments {where}")
    ]
    assert " | ".join(labels) in cli("show", finished_run, "conv0")[1]
    card = cli("show", finished_run, "conv0", 0)[1]
    texts = query(finished_run, f"SELECT text FROM top_texts JOIN texts USING (text_id) {where}")
    assert len(texts) == 10
    assert all(string in card for string in [*labels, *(text for (text,) in texts)])


def test_a_label_too_rare_to_test_shows_no_auc(finished_run, cli):
    rare = "SELECT layer, unit, auc FROM evidence WHERE q_value IS NULL AND auc IS NOT NULL LIMIT 1"
    [(layer, unit, auc)] = query(finished_run, rare)
    lines = cli("show", finished_run, layer)[1].splitlines()
    [line] = (line for line in lines if line.split()[:1] == [str(unit)])
    assert f"{auc:.3f}" not in line


def test_a_concept_has_its_colour_in_the_texts(tiny, tmp_path, cli, monkeypatch):
    db = explain(tiny, ["İİ 🙂 Ox", "Ox ox"], tmp_path / "run.duckdb", parser="ngram", top_m=1)
    [(layer, unit), *_] = query(db, "SELECT layer, unit FROM alignments WHERE concept = 'ox'")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.delenv("NO_COLOR", raising=False)
    coloured = re.findall(r"\x1b\[30;[\d;]+m(.*?)\x1b\[0m", cli("show", db, layer, unit)[1])
    assert sorted(coloured) == ["Ox", "Ox", "ox", "ox"]


@pytest.mark.parametrize("command", [("show", "conv0", 1), ("sql", "SELECT text FROM texts")])
def test_users_text_stays_text_on_a_terminal(command, hostile_run, cli):
    out = cli(command[0], hostile_run, *command[1:])[1]
    assert "[bold]x[/bold] \ufffd]0;title\ufffd :smile:" in out
    assert "\x1b" not in out


def test_sql_as_csv_and_json(hostile_run, cli):
    select = (
        "SELECT text, -1 AS n, 0.1::FLOAT AS x, 'nan'::DOUBLE AS y FROM texts WHERE text_id = 1"
    )
    as_csv = list(csv.reader(cli("sql", hostile_run, select, "--csv")[1].splitlines()))
    assert as_csv == [["text", "n", "x", "y"], ["'=1+1 and more", "-1", "0.1", "nan"]]
    assert "\n=1+1 and more," in cli("sql", hostile_run, select, "--csv", "--raw")[1]
    as_json = json.loads(cli("sql", hostile_run, select, "--json")[1])
    assert as_json == [{"text": "=1+1 and more", "n": -1, "x": 0.1, "y": None}]
    assert json.loads(cli("sql", hostile_run, "FROM texts LIMIT 0", "--json")[1]) == []


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("@SUM(A1)", "'@SUM(A1)"),
        (" +1", "' +1"),
        ("\t1", "'\t1"),
        ("a;=1+1", "a;'=1+1"),
        ("a - b; -1", "a - b; -1"),
        ("\x1b[2J \x9b \u202e", "\ufffd[2J \ufffd \ufffd"),
    ],
)
def test_csv_is_inert_unless_it_is_raw(text, written):
    for raw, expected in ((False, written), (True, text)):
        write_csv(pa.table({text: [text]}).to_reader(), file := io.StringIO(), raw)
        assert list(csv.reader(io.StringIO(file.getvalue()))) == [[expected]] * 2


def test_a_files_name_and_header_stay_text_in_notes_and_errors(tiny, tmp_path, cli):
    (file := tmp_path / "\x1b[2J.csv").write_text("text,\x1b]0;x\x07\nSome words here,1\n")
    for flags in (["--label-column=2"], ["--label-column=absent"]):
        _, out, error = cli("sweep", tiny, file, *flags, "--db", tmp_path / "run.duckdb")
        assert "\ufffd]0;x" in error
        assert "\x1b" not in out + error


def test_mistakes_give_a_message_and_status_2(finished_run, tiny, corpus, tmp_path, cli):
    db = ["--db", tmp_path / "run.duckdb"]
    late_error = "SELECT CASE WHEN i > 3e6 THEN error('too late') END FROM range(4000000) t(i)"
    for arguments, message in [
        (["explain", "nameless", corpus, *db], "vdcnn_dbpedia"),
        (["explain", tiny, "absent.csv", *db], "no file or folder absent.csv"),
        (["explain", tiny, corpus, *db, "--layers", "conv9"], "Its layers are conv0, conv1"),
        (["explain", tiny, corpus, *db, "--parser", "spacy"], "builtin, ngram or benepar"),
        (["explain", tiny, corpus, "--db", tmp_path], "is a folder"),
        (["show", tmp_path / "absent.duckdb"], "no run database"),
        (["show", corpus], "not a unitgloss run"),
        (["show", finished_run, "block0"], "Its layers are conv0, conv1"),
        (["show", finished_run, "conv0", 6], "Its units are 0 to 5"),
        (["sql", finished_run, "FROM alignment"], "alignments"),
        (["sql", finished_run, "DELETE FROM alignments"], "read-only"),
        (["sql", finished_run, ""], "no rows"),
        (["sql", finished_run, late_error, "--csv"], "too late"),
    ]:
        status, _, error = cli(*arguments)
        assert status == 2, error
        assert message in error
    assert list(tmp_path.iterdir()) == []


def test_output_to_a_full_disk_is_one_line(finished_run):
    command = [sys.executable, "-m", "unitgloss.cli", "sql", finished_run, "SELECT 1", "--csv"]
    with Path("/dev/full").open("w") as full:
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 2
    assert result.stderr == "unitgloss: [Errno 28] No space left on device\n"


def test_redirected_output_is_utf8_whatever_the_locale(hostile_run):
    command = [sys.executable, "-m", "unitgloss.cli", "sql", hostile_run, "FROM texts", "--csv"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert "🙂" in subprocess.run(command, capture_output=True, env=environment).stdout.decode()
