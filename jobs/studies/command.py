"""Running what the chosen studies need, and reading their views."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Unpack

import pyarrow as pa

from ...analysis import open_run
from ...analysis.database import Database
from ...analysis.migrations import stored_stages
from ...analysis.stage_states import DONE, key_of
from ...common import UserError
from ...common.files import PathLike
from ...common.hashes import fingerprint_of_file
from ...common.option_types import INT128, Count, File, Folder
from ...common.options import checked, values_of
from ...common.progress import note
from ...serving.backend import BackendOptions
from ..alignment.stages import Settings
from ..alignment.status import estimates
from ..engine.job import Job
from ..engine.runner import update
from ..engine.stage import Stage
from ..flags import RunAndFileFlags
from ..predictions import PREDICTIONS, why_no_loss
from ..runs.finished import reopen, settings_of_finished
from .csv_files import write_studies
from .plan import Plan
from .stages import INCLUSION, LOSS_EFFECT, OCCLUSION, SELECTIVITY_BY_M, VECTORS, vectors_from

# For each size: the stage that takes it, and its default in a run that has not been given one.
SAMPLES = {"sample": (LOSS_EFFECT, 100), "sample_units": (OCCLUSION, None)}


@checked
def study(
    file: PathLike,
    names: str | Sequence[str] | None = None,
    *,
    out: Folder | None = None,
    vectors: File | None = None,
    sample: Count | None = None,
    sample_units: Count | None = None,
    **options: Unpack[RunAndFileFlags],
) -> dict[str, pa.Table]:
    """Run the paper's studies, and return a table for each. The same call again resumes.

    Args:
        file: A run database that `explain` has finished.
        names: The studies. By default, all that can be run.
        out: Write each study to this folder, as NAME.csv.
        vectors: Word vectors: GloVe, fastText or ConceptNet Numberbatch.
        sample: For loss_effect: how many texts to occlude each concept in. By default, as many
            as last time, or else 100.
        sample_units: For occlusion: how many units of each layer to take. By default, as many
            as last time, or else all.
    """
    file, backend = Path(file), BackendOptions.from_flags(**options)
    stored = settings_of_finished(file)
    begun = stored_stages(file)
    given = {"sample": sample, "sample_units": sample_units}
    sizes = {name: size or _last_size(stored, name) for name, size in given.items()}
    parameters = asdict(Settings.of(stored)) | sizes

    def is_left(stage: Stage) -> bool:
        if stage.state_in(stored) != DONE:
            return True
        if stage is VECTORS:
            return vectors is not None
        return stage.record(parameters, begun).fingerprint != begun[stage.name].fingerprint

    plan = Plan(names, is_left)
    plan.rule_out(partial(_user_lacks, vectors=vectors))
    with open_run(file) as run:
        if notice := estimates(run):
            note(notice)
            plan.rule_out(_sample_lacks)
    if out is not None:
        Path(out).mkdir(parents=True, exist_ok=True)  # so that a wrong path fails before the work

    if vectors is not None and VECTORS in plan.stages:
        with Database.open(file) as database:
            digest = fingerprint_of_file(Path(vectors)) + (options["encoding"] or "")
            job = Job(database, {"vectors_hash": digest})
            update(job, [vectors_from(Path(vectors), options["encoding"])])
    if set(plan.stages) - {VECTORS}:
        with ExitStack() as stack:
            try:
                job = stack.enter_context(reopen(file, options["model"], backend, options["ray"]))
            except UserError as error:
                if options != values_of(RunAndFileFlags, {}):
                    raise
                plan.rule_out(partial(_needs_model, error=error))
            else:
                plan.rule_out(partial(_model_lacks, job=job))
                for name, (stage, _) in SAMPLES.items():
                    if given[name] and stage in plan.stages:
                        job.database.record({key_of(stage.name, "sample"): given[name]})
                update(job.given(**sizes), [x for x in plan.stages if x is not VECTORS])

    with open_run(file) as run:
        results = {name: run.sql(f"FROM {name}") for name in plan.names}
        if out is not None:
            write_studies(run, results, Path(out))
    return results


def _last_size(stored: dict[str, str], name: str) -> int | None:
    """The run remembers a size even when `explain` clears the study that used it."""
    stage, default = SAMPLES[name]
    size = stored.get(key_of(stage.name, "sample"))
    return default if size is None else min(int(size), INT128)  # version 1 stored any size


def _user_lacks(stage: Stage, vectors: PathLike | None) -> str | None:
    if stage is VECTORS and vectors is None:
        return "it needs word vectors. Give a GloVe, fastText or ConceptNet file as --vectors."
    return None


def _sample_lacks(stage: Stage) -> str | None:
    if stage in (SELECTIVITY_BY_M, INCLUSION):
        return "it needs every text's activations, and this run was made with --keep."
    return None


def _needs_model(stage: Stage, error: UserError) -> str | None:
    return None if stage is VECTORS else str(error)


def _model_lacks(stage: Stage, job: Job) -> str | None:
    if stage in (PREDICTIONS, LOSS_EFFECT) and (reason := why_no_loss(job)):
        return f"{reason}."
    if stage in (OCCLUSION, LOSS_EFFECT) and job.model.tokenizer.unknown is None:
        return f"the tokenizer of {job.model.name} has no unknown token to occlude with."
    return None
