"""Further tests of a finished run's labels."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Unpack

from ...analysis.connection import stored_settings
from ...analysis.stage_states import DONE, PENDING, state_of
from ...common import UserError
from ...common.files import PathLike
from ...common.option_types import Count, Names, Spelling, Units
from ...common.options import checked, comma_listed, values_of
from ...common.progress import note
from ...common.user_code import Preprocess
from ...serving.backend import BackendOptions
from ...serving.graphs.ablation import ablatable
from ...serving.model import NEXT_WORD
from ...text.corpus import Corpus, corpus_rows
from ...text.flags import CorpusFlags
from ..effects.stages import update_token_ablation, why_no_token_ablation
from ..engine.job import Job
from ..engine.runner import update
from ..flags import RunFlags
from ..predictions import why_no_loss
from ..runs.finished import model_of, reopen, reopen_glosses
from ..runs.preprocessing import preprocess_mismatch
from .other_runs import OtherRuns
from .stages import ABLATION, INSERTION

CHECKS = ("insertion", "ablation", "twin")


class ValidationFlags(CorpusFlags, RunFlags, total=False):
    """The shared options of `validate`."""


@checked
def validate(
    file: PathLike,
    *,
    checks: Names | None = None,
    texts: Count = 10,
    units: Units | None = None,
    sample_units: Count = 100,
    corpus: Annotated[Corpus | None, Spelling("CORPUS", "several")] = None,
    preprocess: Preprocess | None = None,
    overwrite: bool = False,
    **options: Unpack[ValidationFlags],
) -> Path:
    """Test a run's labels further, and return its path. The same call again resumes.

    Args:
        file: A run database that `explain` or `gloss` has finished.
        checks: Any of insertion, ablation and twin, or "none". By default, all.
        texts: How many texts to use for each insertion, and up to 999,999 for each ablation.
        units: The glossed units of a language model to ablate, such as ffn5:17,ffn4:2.
        sample_units: Or else how many random ones.
        corpus: A second corpus to score the labels on: files, folders, or - for standard input.
        preprocess: The cleaning that the run was made with, for `corpus`.
        overwrite: Replace the run of the twin, or of the second corpus.
    """
    ray = options["ray"]
    chosen = _choose(checks)
    reading = (*values_of(CorpusFlags, options).values(), preprocess)
    if corpus is None and any(option is not None for option in reading):
        raise UserError("The options for reading a corpus go with --corpus.")
    backend = BackendOptions.from_flags(**options)
    stored, others = stored_settings(Path(file)), OtherRuns(backend, ray, overwrite)
    glossed = state_of(stored, "glosses") != PENDING
    only_glossed = glossed and state_of(stored, "alignments") == PENDING
    by_token = glossed and "ablation" in chosen and _predicts_tokens(Path(file), options["model"])
    if by_token:
        chosen.remove("ablation")
    elif units is not None:
        raise UserError("--units goes with the ablation of a language model that has glosses.")
    if only_glossed and (corpus is not None or (checks is not None and set(chosen) - {"twin"})):
        raise UserError(
            f"{file} has glosses, whose only check is the twin, and ablation for a language "
            "model. The others test concepts, which `unitgloss explain` with it as --db adds."
        )
    if by_token or only_glossed:
        with reopen_glosses(Path(file), options["model"], backend, ray) as job:
            asked = checks is not None or units is not None
            if by_token and not _left_out(why_no_token_ablation(job), asked):
                update_token_ablation(job, texts, units, sample_units)
            if only_glossed and "twin" in chosen:
                others.check_twin_glosses(job)
    if only_glossed:
        return Path(file)
    with reopen(Path(file), options["model"], backend, ray) as job:
        if "ablation" in chosen and _left_out(_why_no_ablation(job), checks is not None):
            chosen.remove("ablation")
        job = job.given(texts=texts)
        if corpus is not None:
            if mismatch := preprocess_mismatch(job.database.settings, preprocess):
                raise UserError(
                    f"{file} {mismatch}, and --corpus must be cleaned as its corpus was. If only "
                    "the function's code has changed, repeat `explain` with it first."
                )
            rows = corpus_rows(corpus, {**options, "preprocess": preprocess})
            others.check_second_corpus(job, rows)
        if "insertion" in chosen:
            update(job, INSERTION)
        if "ablation" in chosen:
            reaching = ablatable(job.model)
            if idle := [layer.name for layer in job.layers if layer.name not in reaching]:
                note(f"Some layers are not ablated: {_bypassed(idle)}.")
            update(job, ABLATION)
        if "twin" in chosen:
            others.check_twin(job)
            if state_of(stored, "glosses") == DONE:
                others.check_twin_glosses(job)
    return Path(file)


def _choose(checks: str | Sequence[str] | None) -> list[str]:
    chosen = [] if checks == "none" else comma_listed(CHECKS if checks is None else checks)
    if unknown := [name for name in chosen if name not in CHECKS]:
        raise UserError(f'There is no check "{unknown[0]}". Give {", ".join(CHECKS)}, or none.')
    return chosen


def _predicts_tokens(file: Path, model: PathLike | None) -> bool:
    return NEXT_WORD in model_of(file, stored_settings(file), model).task_outputs


def _left_out(reason: str | None, asked: bool) -> bool:
    """Whether there is a `reason` against ablation. It is an error if ablation was `asked` for."""
    if reason and asked:
        raise UserError(f"Ablation cannot run: {reason}.")
    if reason:
        note(f"Ablation is left out: {reason}.")
    return bool(reason)


def _why_no_ablation(job: Job) -> str | None:
    if NEXT_WORD in job.model.task_outputs:
        return "a language model needs glosses for it, which `unitgloss gloss` adds"
    if reason := why_no_loss(job):
        return reason
    if not {layer.name for layer in job.layers}.intersection(ablatable(job.model)):
        return _bypassed(layer.name for layer in job.layers)
    return None


def _bypassed(layers: Iterable[str]) -> str:
    return f"the model's output does not go through {', '.join(layers)}"
