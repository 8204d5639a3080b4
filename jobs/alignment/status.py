"""How a run was made and how far it has got, for the terminal and the report alike."""

from collections.abc import Mapping

from ...analysis import Run
from ...analysis.stage_states import DONE, PENDING, corpus_stages_in, stages_in
from ...common.options import flag_of
from .stages import EXPLAIN, SWEEP


def options_of(run: Run) -> dict[str, str]:
    """By flag. One that is 0 is at its default."""
    names = ("top_k", "morphemes", "parser", "repeats", "seed", "score", "top_m", "pool", "keep")
    values = {flag_of(name): run.settings.get(name, "0") for name in names}
    return {flag: value for flag, value in values.items() if value != "0"}


def estimates(run: Run) -> str | None:
    """What a reader must know of a run that has kept only a sample of its activations."""
    if run.sample_size is None:
        return None
    return (
        f"This run has the activations of {run.sample_size:,} of its {run.corpus_size:,} texts "
        "(--keep). Selectivity, evidence and all else that comes from them are estimates."
    )


def swept_only(run: Run) -> bool:
    """Its sweep has ended, and nothing of `explain` has begun since."""
    states = [stage.state_in(run.settings) for stage in EXPLAIN]
    return set(states[: len(SWEEP)]) == {DONE} and set(states[len(SWEEP) :]) == {PENDING}


def left_to_do(stored: Mapping[str, str]) -> list[str]:
    """The stages of `explain` that the run lists, and has not done. One that a later release has
    added does not make an older run unfinished."""
    listed = stages_in(stored)
    return [x.name for x in EXPLAIN if x.name in listed and x.state_in(stored) != DONE]


def unfinished(run: Run) -> list[str]:
    """The stages and diagnoses that were begun and not ended."""
    names = [] if swept_only(run) else left_to_do(run.settings)[:1]
    names += [name for name in run.half_done if name in corpus_stages_in(run.settings)]
    names += [row["diagnosis"] for row in run.diagnoses() if row["state"] != DONE]
    return list(dict.fromkeys(names))
