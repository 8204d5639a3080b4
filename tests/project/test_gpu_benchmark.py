"""The GPU benchmark, at a small size on the CPU. Its timings are not looked at."""

import json

import pytest

from support import ROOT


@pytest.mark.slow
def test_both_models_agree_with_hooks(monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    import gpu

    assert gpu.main(["--device", "cpu", "--size", "tiny", "--runs", "1", "--texts", "20"]) == 0
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()[1:]]
    assert [(row["case"], row["by"]) for row in rows] == [
        (case, by) for case in gpu.CASES for by in ("hooks", "unitgloss")
    ]
    assert all(row["error"] < 1e-4 and row["model"] > 0 for row in rows)
