"""`unitgloss doctor`, and what commands say when an extra is missing."""

import re
import sys
import tomllib

import pytest

from forks import run_forked
from support import ROOT
from unitgloss.cli import doctor as module
from unitgloss.cli.doctor import doctor
from unitgloss.common.errors import EXTRAS


@pytest.fixture
def few_extras(monkeypatch, tmp_path):
    """One that works, one that is absent, and one that is broken."""
    (tmp_path / "broken_extra.py").write_text("raise OSError('libfoo.so is missing')")
    monkeypatch.syspath_prepend(tmp_path)
    extras = {"studies": ("scipy",), "ray": ("absent_extra",), "torch": ("broken_extra",)}
    for name, modules in extras.items():
        monkeypatch.setitem(EXTRAS, name, modules)
    monkeypatch.setattr(module, "EXTRAS", extras)


def test_it_says_what_works_and_how_to_get_the_rest(few_extras, tiny, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", "")
    checks = {check.part: check for check in doctor(tiny)}
    assert checks["CPU"].works
    assert checks["extra: studies"].works
    assert checks["CUDA"].works or "cannot work" in checks["CUDA"].detail
    for part, detail in [
        ("extra: ray", r'needs absent_extra.*pip install "\.\[ray\]"'),
        ("extra: torch", r'libfoo.so is missing.*pip install "\.\[torch\]"'),
        ("tritonserver", "`unitgloss serve` installs one"),
    ]:
        assert not checks[part].works
        assert re.search(detail, checks[part].detail)
    assert not (tmp_path / "cache").exists()


def test_each_extra_can_be_installed_by_its_name():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    declared = project["optional-dependencies"]
    filled = {name for name, packages in declared.items() if packages}
    assert set(EXTRAS) - {"gpu"} == filled - {"dev", "benchmarks", "gpu"}


def without_extras():
    for name in {name for modules in EXTRAS.values() for name in modules}:
        sys.modules[name] = None


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("train vdcnn {corpus} --out {out}", "torch"),
        ("train bytenet {corpus} {corpus} --out {out}", "torch"),
        ("train lm {corpus} --out {out}", "torch"),
        ("arithmetic --out {out}", "torch"),
        ("translate {out} {corpus}", "torch"),
        ("depths {corpus} {corpus} --test {corpus} {corpus} --out {out}", "translation"),
        ("reproduce {out} --out {out}", "torch"),
        ("export hf:gpt2 --out {out}", "transformers"),
        ("export mine:Model --alphabet abc --out {out}", "torch"),
        ("explain {tiny} {corpus} --db {out} --parser benepar:mine", "benepar"),
        ("sweep {tiny} {corpus} --db {out} --ray local", "ray"),
        ("serve {tiny}", "triton"),
    ],
)
def test_a_missing_extra_names_its_install_command(command, extra, tiny, corpus, tmp_path):
    words = [
        word.format(tiny=tiny, corpus=corpus, out=tmp_path / "out") for word in command.split()
    ]
    status, error = run_forked(*words, before=without_extras)
    assert status == 2, error
    assert error.endswith(f'pip install ".[{extra}]"\n'), error
