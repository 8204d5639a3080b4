"""The command line that is made from the functions' options."""

import shlex
import subprocess
import sys

import pydantic  # noqa: F401  (Cyclopts checks more once it is loaded, as by Ray)
import pytest

from commands import arguments_of, parse
from unitgloss.cli.catalogue import COMMANDS


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.name)
def test_each_help_has_every_flag_and_a_valid_example(command, cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    status, shown, _ = cli(*command.name.split(), "--help")
    assert status == 0
    for argument in arguments_of(command.name):
        assert (argument if argument[0] == "-" else argument[1:-1].upper()) in shown
    assert f"unitgloss {command.name} {command.example}" in shown
    assert parse([*command.name.split(), *shlex.split(command.example)])


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("intervene --eta 0.5,2 lm items --db a", {"eta": [0.5, 2], "data": ["items"]}),
        ("explain m - --db=a --top-k=4 --top-k 5", {"corpus": ["-"], "db": "a", "top_k": 5}),
        ("states m --db a --name None --text null", {"name": "None", "text": ["null"]}),
        ("states m --db a --name '{\"a\": 1}'", {"name": '{"a": 1}'}),
        ("explain --db a -- m -x 1", {"corpus": ["-x", "1"]}),
        ("sweep m c --db a --text-column 2 --text-column b", {"text_column": ["2", "b"]}),
        ("sweep m c --db a --triton a:1,b:2 --triton c:3", {"triton": ["a:1,b:2", "c:3"]}),
        ("probe m d --steps -1 6 --no-untrained --db a", {"steps": [-1, 6], "untrained": False}),
        ("probe m d --test a - b --db a --masking", {"test": ["a", "-", "b"], "masking": True}),
        ("states m --db a --text '- a' --text '[1]'", {"text": ["- a", "[1]"]}),
        ("sql f '-- all\nFROM texts' --csv", {"query": "-- all\nFROM texts", "csv": True}),
        ("validate f --corpus a --corpus b c", {"corpus": ["b", "c"]}),
        ("probe m d --db a --steps 0 1 --steps 2 3", {"steps": [2, 3]}),
        ("show f conv0 3", {"layer": "conv0", "unit": 3}),
        ("study f --out o frequency clusters", {"names": ["frequency", "clusters"]}),
        ("report f --out o --shading inf", {"shading": float("inf")}),
        ("export s --alphabet=-ab --start ''", {"alphabet": "-ab", "start": ""}),
        ("why f --text none --label null", {"text": "none", "label": "null"}),
        ("train vdcnn c --out o --depth 17 --seed 1_000", {"depth": 17, "seed": 1000}),
        ("depths a b --test c d --depths 1,2 --out o", {"test": ["c", "d"], "depths": [1, 2]}),
    ],
)
def test_the_released_spellings(line, expected):
    given = parse(shlex.split(line))
    assert {name: given[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("", "--help"),
        ("train", "train --help"),
        ("explian", "explain"),
        ("explain m c", "--db"),
        ("explain m --db a", "CORPUS"),
        ("explain m c --db --overwrite", "--db"),
        ("score m d --db a --name --overwrite", "--name=--overwrite"),
        ("explain m c --db a --text-column --limit=3", "after --text-column"),
        ("show f --layer", "no flag --layer"),
        ("why f --text=--overwrite", "no run database f"),
        ("sql f -- --csv", "no run database f"),
        ("explain m c --db a --over", "--over"),
        ("explain m c --db a --sweep-only", "--sweep-only"),
        ("explain m c --db a --top-k 3.6", "3.6"),
        ("explain m c --db a --top-k 0", "--top-k must be at least 1"),
        ("explain m c --db a --score best", "doa or grounded"),
        ("explain hf:gpt2 c --db a", "unitgloss export hf:gpt2 --out"),
        ("probe m d --db a --steps 1", "--steps"),
        ("intervene m d --db a --eta 1,x", "--eta"),
        ("show f conv0 3 4", "4"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(line, named, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, error = cli(*shlex.split(line))
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert named in error
    assert list(tmp_path.iterdir()) == []


def test_help_is_grouped_and_imports_nothing_heavy():
    code = "import sys; from unitgloss.cli.main import main; main(['--help']); print(*sys.modules)"
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert shown.index("Read a run") < shown.index(" sql ") < shown.index("Audit a classifier")
    assert not {"numpy", "duckdb", "onnxruntime", "pyarrow", "torch"} & set(shown.split())
