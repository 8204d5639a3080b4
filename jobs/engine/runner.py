"""Bringing stages up to date. Every command that writes to a run goes through `update`."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from ...analysis.database import Database
from ...analysis.stage_records import StageRecord, with_readers
from ...analysis.stage_states import DONE
from ...common.options import flag_of
from ...common.progress import note
from .budgets import megabytes_per_core
from .job import Job
from .stage import Stage


def update(job: Job, stages: Iterable[Stage], afresh: bool = False) -> bool:
    """Run each stage that is unfinished or whose fingerprint differs, in order. Redoing one clears
    every stage of the run that read it, whichever command made those.

    With `afresh`, the stages are redone even if they are up to date. Returns whether any ran.
    """
    database, ran = job.database, False
    for stage in stages:
        begun = database.stages
        record = stage.record(job.parameters, begun)
        stored = None if afresh else begun.get(stage.name)
        same = stored is not None and stored.fingerprint == record.fingerprint
        if stored is not None and stage.state_in(database.settings) == DONE:
            versions = {name: stored.parameters.get(name) for name in stage.versions}
            if (
                stage.record({**job.parameters, **versions}, begun).fingerprint
                == stored.fingerprint
            ):
                continue
        hints = {name: job.parameters[name] for name in stage.hints}
        own = replace(job, parameters=hints | record.parameters)
        database.limit_memory(megabytes_per_core(stage, own))
        for script in stage.setup:
            database.run_script(script, own.parameters)
        stage.run(own, partial(_begin, database, record, stage.shown), resuming=same)
        ran = True
    return ran


def _begin(database: Database, record: StageRecord, shown: bool) -> None:
    outdated = with_readers(database.stages, record.name)
    if outdated and outdated[0].fingerprint != record.fingerprint:
        names = ", ".join(each.name for each in outdated)
        note(f"This run had {_difference(outdated[0], record)}. Replacing {names}.")
    for each in (*outdated, record):  # an older release may have left rows that it did not record
        database.clear_stage(each)
    database.add_stage(record)
    if shown:
        database.record({key: x for key, x in record.parameters.items() if x is not None})


def _difference(old: StageRecord, new: StageRecord) -> str:
    flags = [
        f"{flag_of(name)} {value}"
        for name, value in old.parameters.items()
        if isinstance(value, int | float | str)
        and value != new.parameters.get(name)
        and not name.endswith("_hash")
    ]
    return " and ".join(flags) or "other inputs"
