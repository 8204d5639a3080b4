"""Running what the chosen studies need, and reading their views."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pyarrow as pa

from ...analysis import open_run
from ...analysis.database import Database
from ...common import UserError
from ...common.errors import require_at_least, require_extra
from ...common.files import PathLike, atomic
from ...common.progress import note
from ...common.spreadsheets import write_csv
from ...serving.backend import BackendOptions
from ..predictions import PREDICTIONS, why_no_loss
from ..running import reopen, run_stages
from ..stage import DONE, Job, Stage
from ..stages import EXPLAIN
from .catalogue import CATALOGUE, Study
from .occlusion import why_no_occlusion
from .stages import LOSS_EFFECT, OCCLUSION, VECTORS, ScipyStage

SAMPLE_KEY, DEFAULT_SAMPLE = "stage.loss_effect.sample", 100

Obstacles = dict[Stage, str]
"""Why stages cannot run."""


def study(
    file: PathLike,
    names: str | Sequence[str] | None = None,
    *,
    out: PathLike | None = None,
    vectors: PathLike | None = None,
    sample: int | None = None,
    model: PathLike | None = None,
    ray: str | None = None,
    **backend: Any,
) -> dict[str, pa.Table]:
    """The named studies of a finished run, or else all that can be run. `out` gets a CSV of each.

    The same call again resumes. `unitgloss study --help` describes the options.
    """
    require_at_least(1, sample=sample)
    options = BackendOptions.from_flags(**backend)
    chosen, file = _choose(names), Path(file)
    left = _left_to_run(file, chosen, vectors is not None, sample)
    if out is not None:
        Path(out).mkdir(parents=True, exist_ok=True)

    obstacles = {stage: reason for stage in left if (reason := _lacking(stage, vectors))}
    if VECTORS in left and VECTORS not in obstacles:
        with Database(file) as database:
            VECTORS.run_on(database, Path(vectors or ""))
    chosen = _possible(chosen, obstacles, strict=names is not None)

    if left := [stage for stage in _stages(chosen) if stage in left and stage is not VECTORS]:
        with ExitStack() as stack:
            try:
                job = stack.enter_context(reopen(file, model, options, ray))
            except UserError as error:
                if names is not None or model or ray or backend:
                    raise
                chosen = _possible(chosen, dict.fromkeys(left, str(error)), strict=False)
            else:
                obstacles = {stage: reason for stage in left if (reason := _obstacle(stage, job))}
                chosen = _possible(chosen, obstacles, strict=names is not None)
                if LOSS_EFFECT in left:
                    _set_sample(job.database, sample)
                run_stages(job, [stage for stage in _stages(chosen) if stage not in obstacles])

    with open_run(file) as run:
        results = {name: run.sql(f"FROM {name}") for name in chosen}
    if out is not None:
        _write(results, Path(out))
    return results


def _choose(names: str | Sequence[str] | None) -> dict[str, Study]:
    if names is None:
        return CATALOGUE
    names = [names] if isinstance(names, str) else names
    if unknown := [name for name in names if name not in CATALOGUE]:
        raise UserError(f'There is no study "{unknown[0]}". `unitgloss study` lists them.')
    return {name: CATALOGUE[name] for name in names}


def _stages(chosen: dict[str, Study]) -> list[Stage]:
    return list(dict.fromkeys(s for each in chosen.values() for s in each.needs + each.may_use))


def _left_to_run(
    file: Path, chosen: dict[str, Study], new_vectors: bool, sample: int | None
) -> list[Stage]:
    with open_run(file) as run:
        stored = run.settings

    def done(stage: Stage) -> bool:
        return stored.get(f"stage.{stage.name}.state") == DONE

    if not all(map(done, EXPLAIN)):
        raise UserError(f"{file} is not finished. Run `unitgloss explain` with it as --db first.")
    new_sample = sample is not None and str(sample) != stored.get(SAMPLE_KEY)
    outdated = {VECTORS: new_vectors, LOSS_EFFECT: new_sample}
    return [stage for stage in _stages(chosen) if outdated.get(stage) or not done(stage)]


def _lacking(stage: Stage, vectors: PathLike | None) -> str | None:
    if stage is VECTORS and vectors is None:
        return "it needs word vectors. Give a GloVe, fastText or ConceptNet file as --vectors."
    try:
        if isinstance(stage, ScipyStage):
            require_extra("studies", "it")
    except UserError as error:
        return str(error)
    return None


def _obstacle(stage: Stage, job: Job) -> str | None:
    reason = why_no_loss(job) if stage in (PREDICTIONS, LOSS_EFFECT) else None
    if stage in (OCCLUSION, LOSS_EFFECT):
        reason = reason or why_no_occlusion(job)
    return reason and f"{reason}."


def _possible(chosen: dict[str, Study], obstacles: Obstacles, strict: bool) -> dict[str, Study]:
    """A study that cannot be run is an error if it was asked for by name, and else is skipped."""
    possible = {}
    for name, each in chosen.items():
        if not (reasons := [obstacles[stage] for stage in each.needs if stage in obstacles]):
            possible[name] = each
            for stage in obstacles.keys() & each.may_use:
                note(f"{name} leaves out {stage.name}: {obstacles[stage]}")
        elif strict:
            raise UserError(f"Cannot run {name}: {reasons[0]}")
        else:
            note(f"Skipping {name}: {reasons[0]}")
    return possible


def _set_sample(database: Database, sample: int | None) -> None:
    stored = int(database.settings.get(SAMPLE_KEY, DEFAULT_SAMPLE))
    with database.transaction():
        if sample not in (None, stored):
            LOSS_EFFECT.clear(database)
        database.record({SAMPLE_KEY: sample or stored})


def _write(results: dict[str, pa.Table], folder: Path) -> None:
    for name, table in results.items():
        with (
            atomic(folder / f"{name}.csv") as draft,
            draft.open("w", encoding="utf-8", newline="") as file,
        ):
            write_csv(table.to_reader(), file)
    note(f"Wrote {len(results)} of {len(CATALOGUE)} studies to {folder}.")
