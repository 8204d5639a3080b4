"""What a job says of its corpus before it runs the model."""

import random

import pytest

from unitgloss.jobs import sweep
from unitgloss.jobs.runs import texts as stage


@pytest.mark.parametrize("copies", [1, 4])
def test_near_duplicates_are_warned_of(copies, tiny, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(stage, "RUN", 8)  # so that the 400 texts are sampled
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefgh", k=3)) for _ in range(200)]
    bodies = [" ".join(rng.choices(words, k=25)) for _ in range(400 // copies)]
    texts = [f"{body} {word}" for body in bodies for word in rng.sample(words, copies)]
    sweep(tiny, texts, tmp_path / "run.duckdb")
    said = capsys.readouterr().err
    assert said.startswith(f'First text, with no class: "{texts[0][:100]}…"')
    if copies == 1:
        assert "near-duplicates" not in said
    else:  # three of every four repeat an earlier text
        assert 60 <= int(said.partition("Warning: about ")[2][:2]) <= 75
