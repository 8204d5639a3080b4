"""Taking a run through the stages of `explain`."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path

from ...analysis.database import Database
from ...analysis.reductions import reduced_for
from ...analysis.shard_files import ShardFiles
from ...analysis.stage_records import with_readers
from ...analysis.stage_states import DONE, PENDING, progress_entries, stages_in
from ...common import UserError
from ...common.progress import note
from ...serving.backend import BackendOptions
from ..engine.budgets import check_disk
from ..engine.job import Job
from ..engine.runner import update
from ..glosses.stages import update_concept_scores
from ..runs.appending import append_texts
from ..runs.files import Subject, holds_other, open_job
from .stages import EXPLAIN, Settings, choose_stages

# Another value of these is more likely a slip than a wish to redo the work: it needs --overwrite.
FIXED = {
    "sweep": ("layers", "units", "pool", "keep"),
    "morphemes": ("morphemes",),
    "draws": ("seed",),
}


def run_job(
    subject: Subject,
    db: Path,
    settings: Settings,
    backend: BackendOptions,
    ray: str | None,
    *,
    shards: Path | None = None,
    append: bool = False,
    overwrite: bool = False,
    sweep_only: bool = False,
) -> None:
    """Begin or resume the subject's run, and take it to its end."""
    with open_job(
        subject, db, backend, ray, shards=shards, append=append, overwrite=overwrite
    ) as job:
        database, job = job.database, job.given(**asdict(settings))
        _place_activations(database, shards)
        stages = choose_stages(settings, sweep_only, to_files=database.shard_files is not None)
        _refuse_losses(job, {stage.name for stage in stages})
        parsed = database.stages.get("parse")
        with database.transaction():  # a corpus that will not fit is not appended
            if append:
                append_texts(database, subject.corpus, subject.model)
            if stages[0].state_in(database.settings) != DONE:
                check_disk(database, 0 if sweep_only else settings.top_k, settings.keep)
        _list_stages(database)
        if settings.matching and not database.value("SELECT count(*) FROM _tokenizer"):
            definition = json.dumps(subject.model.tokenizer.to_json())
            database.execute("INSERT INTO _tokenizer VALUES (?)", definition)
        update(job, stages)
        if parsed and not sweep_only:
            _note_other_parser(parsed.parameters, database, settings)
        update_concept_scores(job)
        _warn_of_non_finite(database)
        if settings.score == "grounded" and not sweep_only:
            _warn_of_ungrounded(database)


def _place_activations(database: Database, shards: Path | None) -> None:
    """Find the run's shard files. One whose sweep has not begun may still take --shards."""
    if files := database.shard_files:
        database.use_shard_files(replace(files, folder=shards.resolve()) if shards else files)
    elif shards is not None:
        if "sweep" in database.stages:
            raise holds_other(database.path, "its activations inside it, and not in --shards")
        with database.transaction():
            database.use_shard_files(ShardFiles.new(shards))


def _refuse_losses(job: Job, needed: set[str]) -> None:
    path, begun = job.database.path, job.database.stages
    changed = [
        _described(name, was)
        for stage, names in FIXED.items()
        if stage in needed & begun.keys()
        for name in names
        if (was := begun[stage].parameters.get(name)) != job.parameters[name]
    ]
    if changed:
        raise holds_other(path, " and ".join(changed))
    if job.parameters["keep"] and "sweep" in begun:  # it has stored only what these chose
        if (seed := begun["sweep"].parameters["seed"]) != job.parameters["seed"]:
            raise holds_other(path, f"--seed {seed}")
        if 0 < (most := reduced_for(job.database)) < job.parameters["top_k"]:
            raise holds_other(path, f"--keep, and only {most:,} top texts for each unit")
    if "parse" in needed or len(with_readers(begun, "top_texts")) < 2:
        return
    if (was := begun["top_texts"].parameters["top_k"]) != job.parameters["top_k"]:
        raise UserError(
            f"{path} holds concepts found with --top-k {was}, which this sweep would discard. "
            "Give that again, or use `explain` to redo them."
        )


def _described(name: str, value: object) -> str:
    if name == "layers":
        return f"other layers, {value}"
    if name == "units":
        return "other --units" if value else "every unit of its layers"
    return f"--{name} { ({'pool': 'mean', 'keep': 'all'}[name] if value is None else value) }"


def _list_stages(database: Database) -> None:
    """A run is finished when the stages that it lists are done. Later releases may have more."""
    if "sweep" not in stages_in(database.settings):
        database.record(
            {
                key: value
                for stage in EXPLAIN
                for key, value in progress_entries(stage.name, PENDING, 0).items()
            }
        )


def _note_other_parser(before: Mapping[str, object], database: Database, now: Settings) -> None:
    """`before` has the parameters with which the run had been parsed."""
    if before["parser"] != now.parser or before.get("parser_hash") == now.parser_hash:
        return
    if before.get("parser_hash") is None and now.parser != "builtin":
        return  # the first release recorded no version, and only its own parser is known to differ
    other = f"another version of the parser {now.parser}"
    if database.settings.get("parser_hash") == now.parser_hash:
        note(f"This run had phrases from {other}. All now come from this one.")
    else:
        note(f"This run keeps its phrases from {other}. --overwrite would redo it with this one.")


def _warn_of_non_finite(database: Database) -> None:
    most = database.value("SELECT max(texts - known) FROM _sums")  # for any one unit
    if not most:
        return
    texts = f"at least {most:,}"
    if "keep" not in database.settings:
        missing = "SELECT count(DISTINCT text_id) FROM activations WHERE activation IS NULL"
        texts = f"{database.value(missing):,}"
    note(f"Warning: the model gave NaN or infinity for {texts} texts. Those values are NULL.")


def _warn_of_ungrounded(database: Database) -> None:
    without = "FROM alignments ANTI JOIN _grounded USING (layer, unit) WHERE rank = 1"
    if units := database.value(f"SELECT count(*) {without}"):
        note(f"Units with no candidate that predicts them, which keep those of DoA: {units:,}.")
