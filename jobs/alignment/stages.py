"""The method, step by step. The corpus is in `texts` before the first of these runs."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, Self

from ...analysis.evidence import judge
from ...concepts.morphemes import load_morphemes
from .. import tasks
from ..engine.job import Job
from ..engine.stage import DriverStage, ShardedStage, Stage, sql_stage
from ..tasks import Task


@dataclass(frozen=True)
class Settings:
    """The parameters of these stages. One that an older run lacks has its default."""

    top_k: int = 10
    top_m: int = 3
    parser: str = "builtin"
    morphemes: str = "builtin"
    seed: int = 0
    score: str = "doa"
    repeats: int = 0  # of a candidate; 0 for as many as fill the corpus's mean length
    pool: str | None = None  # "max", or None for the mean
    matching: str | None = None  # "tokens" for a subword model: see `Matcher`
    parser_hash: str | None = None  # the first release recorded none

    @classmethod
    def of(cls, stored: Mapping[str, str]) -> Self:
        """From a run's table `run`."""
        given: dict[str, Any] = {
            name: int(stored[name]) if isinstance(default, int) else stored[name]
            for name, default in asdict(cls()).items()
            if name in stored
        }
        return cls(**given)


def _replication(job: Job) -> tasks.Replication:
    mean_length = int(job.database.settings["mean_length"])
    return tasks.replication_for(job.model, mean_length, job.parameters["repeats"])


def _sweep_to_file(job: Job) -> Task:
    files = job.database.shard_files
    assert files is not None
    return partial(tasks.sweep_to_file, layers=job.layers, files=files)


def _parse(job: Job) -> Task:
    segmentations = job.database.value("SELECT any_value(segmentations) FROM _segmentations")
    load_morphemes(segmentations)  # once, before each thread would load its own
    return partial(
        tasks.parse,
        parser=job.parameters["parser"],
        segmentations=segmentations,
        replication=_replication(job),
    )


def match_concepts(table: str, job: Job) -> Task:
    """The task that finds the concepts of `table` in texts."""
    concepts = job.database.query(f"FROM concepts SEMI JOIN {table} USING (concept_id) ORDER BY 1")
    return partial(tasks.match, concepts=concepts, by_tokens=bool(job.parameters["matching"]))


def _evidence(job: Job) -> None:
    """With --score grounded, on the half of the corpus that did not choose the concepts."""
    half = "WHERE draw % 2 = 1" if job.parameters["score"] == "grounded" else ""
    judge(
        job.database,
        texts=f"FROM _draws {half}",
        labels="FROM alignments",
        occurrences="FROM occurrences",
    )
    job.database.execute("INSERT INTO _evidence FROM verdicts")


# Every unit's activation on every text: into the database, or with --shards into files.
_SWEEP = ShardedStage(
    "sweep",
    reads=("texts",),
    parameters=("layers", "units", "pool"),
    shown=True,
    writes=("_activations",),
    noun="texts",
    shard_size=tasks.SWEEP_SHARD,
    task=lambda job: partial(tasks.sweep, layers=job.layers),
    at_once=lambda job: tasks.sweeps_at_once(job.layers),
    streams=True,
)
_SWEEP_TO_FILES = replace(_SWEEP, writes=("_shard_files",), task=_sweep_to_file)

SWEEP: tuple[Stage, ...] = (
    _SWEEP,
    # The K texts that activate each unit most.
    sql_stage(
        "top_texts",
        reads=("sweep",),
        parameters=("top_k",),
        shown=True,
        writes=("_ranges", "top_texts"),
        streams=True,
    ),
)

EXPLAIN: tuple[Stage, ...] = (
    *SWEEP,
    # Their morphemes, words and phrases are the unit's candidates.
    ShardedStage(
        "morphemes",
        reads=("texts",),
        parameters=("morphemes",),
        shown=True,
        writes=("_segmentations",),
        noun="model",
        shard_size=1,
        task=lambda job: tasks.morphemes,
    ),
    ShardedStage(
        "parse",
        reads=("top_texts", "morphemes"),
        parameters=("parser", "parser_hash", "repeats"),
        versions=("parser_hash",),
        shown=True,
        writes=("_text_candidates",),
        noun="texts",
        shard_size=64,
        task=_parse,
    ),
    sql_stage("candidates", reads=("top_texts", "parse"), writes=("_concepts", "_candidates")),
    sql_stage("draws", reads=("texts",), parameters=("seed",), shown=True, writes=("_draws",)),
    # A candidate's degree of alignment is the unit's activation on it, replicated.
    ShardedStage(
        "replicate",
        reads=("candidates",),
        parameters=("repeats",),
        writes=("_replicated",),
        noun="candidates",
        shard_size=512,
        task=lambda job: partial(
            tasks.concept_activations, layers=job.layers, replication=_replication(job)
        ),
    ),
    # With --score grounded, the best of them must also predict the unit on half of the corpus.
    ShardedStage(
        "shortlist",
        reads=("replicate", "draws"),
        parameters=("score", "matching"),
        shown=True,
        writes=("_shortlist_occurrences",),
        noun="texts",
        shard_size=2048,
        task=partial(match_concepts, "_shortlists"),
    ),
    sql_stage(
        "grounded",
        reads=("sweep", "shortlist"),
        parameters=("score", "top_m"),
        writes=("_grounded",),
    ),
    # The M best candidates are the unit's concepts.
    sql_stage(
        "alignments",
        reads=("replicate", "grounded"),
        parameters=("top_m",),
        shown=True,
        writes=("alignments",),
    ),
    # Selectivity sets texts that have those concepts against texts that have none.
    ShardedStage(
        "one_instance",
        reads=("alignments",),
        writes=("_alone",),
        noun="concepts",
        shard_size=512,
        task=lambda job: partial(tasks.concept_activations, layers=job.layers, replication=None),
    ),
    ShardedStage(
        "match",
        reads=("alignments",),
        parameters=("matching",),
        writes=("occurrences",),
        noun="texts",
        shard_size=2048,
        task=partial(match_concepts, "alignments"),
    ),
    sql_stage(
        "selectivity",
        reads=("sweep", "alignments", "one_instance", "match", "draws"),
        writes=("selectivity",),
    ),
    # Evidence asks whether the concepts predict the unit on texts that did not choose them.
    DriverStage(
        "evidence",
        reads=("sweep", "alignments", "match", "draws"),
        parameters=("score",),
        writes=("_evidence",),
        fill=_evidence,
    ),
    sql_stage(
        "examples",
        reads=("top_texts", "draws"),
        parameters=("top_k",),
        writes=("bottom_texts", "quantile_texts", "_spreads"),
    ),
)


# With --pool max, ablation still needs each unit's mean.
_MEANS = ShardedStage(
    "means",
    reads=("sweep", "draws"),
    writes=("_means",),
    noun="texts",
    shard_size=1000,
    task=lambda job: partial(tasks.means, layers=job.layers),
)


def choose_stages(settings: Settings, sweep_only: bool, to_files: bool) -> tuple[Stage, ...]:
    first, *rest = SWEEP if sweep_only else EXPLAIN
    if settings.pool == "max" and not sweep_only:
        rest.insert(-1, _MEANS)  # before the last, so that a finished run has it
    return (_SWEEP_TO_FILES if to_files else first, *rest)
