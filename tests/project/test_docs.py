"""The manual names what exists, and its examples run."""

import re
import runpy
import shlex
import shutil
import sys
from types import SimpleNamespace

import pytest
import torch

from architectures import save_model, tiny_model
from commands import arguments_of, parse
from foreign_models import VOCABULARY, Kim
from releases import PUBLIC, public_tables
from support import ROOT, query, small_corpus
from unitgloss.cli import demo
from unitgloss.cli.catalogue import COMMANDS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MANUAL = "\n".join(page.read_text("utf-8") for page in PAGES if page.parent.name != "reference")


def blocks_of(page, language):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def examples_in(page):
    """The arguments of each `unitgloss` command in its shell blocks."""
    script = "".join(blocks_of(page, "sh")).replace("\\\n", "")
    found = re.findall(r"(?:^|-- )unitgloss ([^>\n]*)", script, re.MULTILINE)
    return [shlex.split(command, comments=True) for command in found]


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_command_is_documented():
    assert [
        each.name for each in COMMANDS if not re.search(rf"unitgloss {each.name}\b", MANUAL)
    ] == []


def test_every_command_in_an_example_is_valid():
    examples = [arguments for page in PAGES for arguments in examples_in(page)]
    assert len(examples) > len(COMMANDS)
    for arguments in examples:
        parse(arguments)


def test_every_flag_that_is_named_exists():
    flags = {
        "--help",
        "--version",
        *(flag for each in COMMANDS for flag in arguments_of(each.name)),
    }
    assert set(re.findall(r"`(--[a-z0-9-]+)", MANUAL)) - flags <= {"--every"}  # a benchmark's


def test_the_reference_has_every_public_table_and_column_and_no_other_table(finished_run):
    page = (ROOT / "docs" / "sql.md").read_text("utf-8")
    documented = dict(re.findall(r"^\| `(\w+)` \|(.*)", page, re.MULTILINE))
    tables = public_tables(finished_run)
    assert set(documented) == set(tables)
    for table, columns in tables.items():
        assert set(columns) - {"diagnosis"} <= set(re.findall(r"`(\w+)`", documented[table])), table


def test_the_references_are_those_of_the_code():
    generator = runpy.run_path(ROOT / "docs" / "reference" / "generate.py")
    assert {f"unitgloss.{name}" for name in generator["MODULES"]} == {x.__name__ for x in PUBLIC}
    for path, text in generator["pages"]().items():
        assert path.read_text("utf-8") == text, "run docs/reference/generate.py"


def test_the_public_names_are_those_that_the_architecture_lists():
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    rows = re.findall(r"^\| `([\w.]+)` \| (.*) \|$", page, re.MULTILINE)
    listed = {f"unitgloss.{name}": set(re.findall(r"`(\w+)`", cell)) for name, cell in rows}
    assert listed == {module.__name__: set(module.__all__) for module in PUBLIC}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors_in(target), (name, anchor)


@pytest.mark.slow
def test_the_readmes_commands_and_the_python_example_run(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    lines = (ROOT / "cli" / "sample" / "works.csv").read_text("utf-8").splitlines()
    (tmp_path / "corpus.csv").write_text("\n".join(lines[:13]), "utf-8")
    assert [cli(*arguments)[0] for arguments in examples_in(PAGES[0])] == [0, 0, 0, 0]
    shutil.move("run.duckdb", "first.duckdb")
    [example] = blocks_of("quickstart.md", "python")
    exec(example, {})
    assert query("run.duckdb", "SELECT count(*) FROM texts") == [(2,)]


@pytest.mark.slow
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
    assert status == 0
    assert concept in card


@pytest.mark.slow
def test_the_tutorial_runs(tmp_path, monkeypatch, cli, no_figures):
    """On a tenth of its texts, and with a narrow random GPT-2 in place of the download."""
    monkeypatch.chdir(tmp_path)
    (sample := tmp_path / "cli" / "sample").mkdir(parents=True)
    for file in demo.SAMPLE.glob("*.csv"):
        (sample / file.name).write_text("\n".join(file.read_text("utf-8").splitlines()[::10]))
    monkeypatch.setattr(demo, "SAMPLE", sample)
    network = tiny_model("gpt2", n_positions=64, n_inner=3072)
    save_model("gpt2", network, tmp_path / "distilbert" / "distilgpt2")

    [program] = blocks_of("tutorial.md", "python")
    exec(program, {"__name__": "tutorial"})
    for arguments in examples_in("tutorial.md"):
        status, _, error = cli(*arguments)
        assert status == 0, error
    assert query("cnn.duckdb", "SELECT count(*) FROM twin_glosses") == [(48,)]
    assert query("gpt.duckdb", "FROM token_ablation")
