"""The manual names what exists, and its examples run."""

import re
import shlex
import shutil

import pytest

from support import ROOT, query
from unitgloss.cli.arguments import build_parser

PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
MANUAL = "\n".join(page.read_text("utf-8") for page in PAGES)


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
    [example] = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
    exec(example, {})
    assert query("run.duckdb", "SELECT count(*) FROM texts") == [(2,)]
