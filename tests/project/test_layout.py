"""Which parts may import which."""

import ast
import tomllib
from importlib.util import resolve_name

import pytest

from support import ROOT

MAY_IMPORT = {
    "common": set(),
    "text": set(),
    "analysis": set(),
    "models": {"text"},
    "serving": {"models", "text"},
    "concepts": {"serving", "text"},
    "export": {"models", "serving", "text"},
    "glosses": {"serving", "text"},
    "jobs": {"analysis", "concepts", "glosses", "serving", "text"},
    "diagnostics": {"analysis", "jobs", "serving", "text"},
    "report": {"analysis", "concepts", "jobs"},
}
MAY_IMPORT["experiments"] = set(MAY_IMPORT)
MAY_IMPORT["cli"] = set(MAY_IMPORT)


def imported_parts(file):
    package = ".".join(["unitgloss", *file.relative_to(ROOT).parent.parts])
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [alias.name for alias in node.names]
            if isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                names = [f"{module}.{name}" for name in names]
            yield from (name.split(".")[1] for name in names if name.startswith("unitgloss."))


@pytest.mark.parametrize("part", MAY_IMPORT)
def test_a_part_imports_only_what_it_may(part):
    files = list((ROOT / part).rglob("*.py"))
    assert files
    for file in files:
        assert set(imported_parts(file)) <= MAY_IMPORT[part] | {part, "common", "__version__"}, file


def test_every_package_is_in_the_table_and_is_installed():
    assert {file.parent.name for file in ROOT.glob("*/__init__.py")} == set(MAY_IMPORT)
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    for part in MAY_IMPORT:
        for file in (ROOT / part).rglob("__init__.py"):
            assert ".".join(["unitgloss", *file.relative_to(ROOT).parent.parts]) in listed
