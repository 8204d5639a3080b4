"""The demo, from a wheel, outside the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from support import ROOT, query
from unitgloss import __version__

pytestmark = pytest.mark.slow

# Runs the demo as if no extra were installed, and fails if Python opens a connection.
DEMO = """
import sys
from importlib.machinery import PathFinder

EXTRAS = ("torch", "onnxscript", "benepar", "transformers", "nltk")
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name in EXTRAS else find(name, *rest)

def refuse_network(event, arguments):
    assert event not in ("socket.connect", "socket.getaddrinfo"), event

sys.addaudithook(refuse_network)
from unitgloss.cli import main

assert main.__file__.startswith(sys.argv[1]), main.__file__
sys.exit(main.main(["demo", "--out", "out"]))
"""


def test_a_wheel_runs_the_demo_with_no_extras_and_no_network(tmp_path):
    ignored = shutil.ignore_patterns(".*", "build", "checkpoints", "*.egg-info", "*.duckdb")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=ignored)
    site = tmp_path / "site"
    install = [
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "--target",
        site,
        source,
    ]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    shutil.rmtree(source)

    demo = subprocess.run(
        [sys.executable, "-c", DEMO, site],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert demo.returncode == 0, demo.stderr
    assert all(f"block{depth}, unit" in demo.stdout for depth in range(4))
    assert "model-written" in demo.stdout
    assert query(tmp_path / "out" / "run.duckdb", "SELECT count(*) FROM selectivity") == [(960,)]
    page = tmp_path / "out" / "report" / "index.html"
    assert page.as_uri() in demo.stdout
    assert "have supported concepts" in page.read_text("utf-8")
    assert (site / "unitgloss" / "py.typed").exists()
    assert (site / f"unitgloss-{__version__}.dist-info").exists()
    assert (page.parent / "assets" / "scripts" / "card.js").exists()
