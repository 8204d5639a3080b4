"""`import unitgloss`, and what the public functions tell their callers."""

import inspect
import pydoc
import subprocess
import sys

import pytest

import unitgloss
from releases import PUBLIC
from unitgloss import UserError, analysis, export, jobs
from unitgloss.common.options import options_of
from unitgloss.common.telemetry import SWITCHES

FUNCTIONS = [
    found
    for module in PUBLIC
    for name in module.__all__
    if inspect.isfunction(found := getattr(module, name))
]


def test_importing_loads_no_library_and_stops_calls_home(monkeypatch):
    for switch in SWITCHES:
        monkeypatch.delenv(switch)
    code = "import os, sys, unitgloss; print(*sys.modules, *os.environ)"
    found = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert set(found.split()) >= set(SWITCHES)
    assert not {"numpy", "duckdb", "onnxruntime", "rich"} & set(found.split())


def test_the_main_functions_are_those_of_the_packages(cli):
    assert unitgloss.explain is jobs.explain
    assert unitgloss.open_run is analysis.open_run
    assert unitgloss.export_model is export.export_model
    assert all(callable(getattr(unitgloss, name)) for name in unitgloss.__all__)
    assert set(dir(unitgloss)) >= set(unitgloss.__all__)
    assert not hasattr(unitgloss, "explian")
    assert cli("--version")[1].strip() == unitgloss.__version__


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_help_describes_every_parameter(function):
    shown = " ".join(pydoc.render_doc(function, renderer=pydoc.plaintext).split())
    options = options_of(function)
    assert list(inspect.signature(function).parameters) == list(options)
    for name, option in options.items():
        assert option.help, name
        assert f"{name}: {option.help}" in shown
    assert "Spelling" not in shown


@pytest.mark.parametrize("job", [unitgloss.explain, unitgloss.sweep])
def test_python_gets_the_checks_of_the_command_line(job, tiny, corpus, tmp_path):
    for options, message in [
        ({"top_k": 0}, "--top-k must be at least 1, not 0."),
        ({"top_k": 2.5}, "--top-k must be a whole number"),
        ({"limit": "many"}, "--limit must be a number"),
        ({"device": "tpu"}, '--device is cpu or cuda, not "tpu".'),
    ]:
        with pytest.raises(UserError, match=message):
            job(tiny, corpus, tmp_path / "run.duckdb", **options)
    with pytest.raises(TypeError, match="triton_modle"):
        job(tiny, corpus, tmp_path / "run.duckdb", triton_modle="x")
    assert list(tmp_path.iterdir()) == []
