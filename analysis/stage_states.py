"""How far each stage has got, as the `run` table records it."""

from collections.abc import Mapping

PENDING, RUNNING, DONE = "pending", "running", "done"


def key_of(stage: str, fact: str) -> str:
    """The key of a stage's "state", its "seconds", or any other fact about it."""
    return f"stage.{stage}.{fact}"


def state_of(settings: Mapping[str, str], stage: str) -> str:
    return settings.get(key_of(stage, "state"), PENDING)


def seconds_of(settings: Mapping[str, str], stage: str) -> float:
    return float(settings.get(key_of(stage, "seconds"), 0))


def stages_in(settings: Mapping[str, str]) -> list[str]:
    """The names of those that have a state."""
    keys = (key for key in settings if key.startswith("stage.") and key.endswith(".state"))
    return [key.removeprefix("stage.").removesuffix(".state") for key in keys]


def corpus_stages_in(settings: Mapping[str, str]) -> list[str]:
    """The same, less the steps of diagnoses, which are named like "probe:tags/fit"."""
    return [stage for stage in stages_in(settings) if ":" not in stage]


def progress_entries(stage: str, state: str, seconds: float) -> dict[str, object]:
    return {key_of(stage, "state"): state, key_of(stage, "seconds"): round(seconds, 2)}
