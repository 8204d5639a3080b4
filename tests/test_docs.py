"""The manual names what exists, and its examples run."""

import re
import shlex
import shutil
import sys
from types import SimpleNamespace

import pytest
import torch
from foreign import VOCABULARY, Kim

from support import ROOT, query, small_corpus
from unitgloss.cli.arguments import build_parser

PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
MANUAL = "\n".join(page.read_text("utf-8") for page in PAGES)


def blocks_of(page, language):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_every_command_is_documented():
    commands = set(build_parser()._subparsers._group_actions[0].choices)
    assert commands - {"demo"} <= set(re.findall(r"unitgloss (\w+)", MANUAL))


def test_every_public_table_and_column_is_documented(finished_run):
    columns = query(finished_run, "SELECT table_name, column_name FROM information_schema.columns")
    for table, column in columns:
        if not table.startswith("_"):
            assert re.search(rf"^\| `{table}` \|.*`{column}`", MANUAL, re.M), (table, column)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    for target in re.findall(r"\]\(([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


def test_the_readmes_commands_and_the_python_example_run(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    lines = (ROOT / "cli" / "sample" / "works.csv").read_text("utf-8").splitlines()
    (tmp_path / "corpus.csv").write_text("\n".join(lines[:6]), "utf-8")
    blocks = "".join(re.findall(r"```sh\n(.*?)```", PAGES[0].read_text("utf-8"), re.DOTALL))
    commands = re.findall(r"^unitgloss (.*)", blocks, re.MULTILINE)
    assert [cli(*shlex.split(command))[0] for command in commands] == [0, 0, 0]
    shutil.move("run.duckdb", "first.duckdb")
    [example] = blocks_of("database.md", "python")
    exec(example, {})
    assert query("run.duckdb", "SELECT count(*) FROM texts") == [(2,)]


def test_ten_lines_lead_from_a_pytorch_model_to_a_card(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "my_project", SimpleNamespace(TextCNN=Kim, words=VOCABULARY))
    torch.manual_seed(0)
    torch.save(Kim().state_dict(), "cnn.pt")
    (tmp_path / "corpus.txt").write_text("\n".join(small_corpus(12)))
    [program], command = blocks_of("models.md", "python"), blocks_of("models.md", "sh")[0]
    assert len((program + command).splitlines()) <= 10
    exec(program, {})
    status, card, _ = cli(*shlex.split(command)[1:])
    best = "SELECT concept FROM alignments WHERE layer = 'convs.0' AND unit = 3 AND rank = 1"
    [(concept,)] = query("cnn.duckdb", best)
    assert (status, concept in card) == (0, True)
