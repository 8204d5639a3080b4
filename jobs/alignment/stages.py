"""The method, step by step. The corpus is in `texts` before the first of these runs."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, Self

from ...analysis.evidence import judge
from ...concepts.morphemes import load_morphemes
from ...concepts.parsers import load_parser
from .. import tasks
from ..engine.job import Job
from ..engine.stage import DriverStage, ShardedStage, Stage, sql_stage
from ..tasks import Task
from .sweep import SWEEP_ALL, SWEEP_SAMPLE, SWEEP_TO_FILES, from_reductions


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
    keep: int | None = None  # how many texts' activations are stored, or None for all

    @classmethod
    def of(cls, stored: Mapping[str, str]) -> Self:
        """From a run's table `run`."""
        given: dict[str, Any] = {
            name: int(stored[name]) if isinstance(default, int) or name == "keep" else stored[name]
            for name, default in asdict(cls()).items()
            if name in stored
        }
        return cls(**given)

    def with_installed_parser(self) -> Self:
        """This loads the parser, to know its version."""
        return replace(self, parser_hash=load_parser(self.parser).hash)


def _replication(job: Job) -> tasks.Replication:
    mean_length = int(job.database.settings["mean_length"])
    return tasks.replication_for(job.model, mean_length, job.parameters["repeats"])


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
        targeted=True,
    )
    job.database.execute("INSERT INTO _evidence FROM verdicts")


SWEEP: tuple[Stage, ...] = (
    # Every unit's activation on every text.
    SWEEP_ALL,
    # The K texts that activate each unit most.
    DriverStage(
        "top_texts",
        reads=("sweep",),
        parameters=("top_k",),
        shown=True,
        writes=("_ranges", "top_texts"),
        fill=partial(from_reductions, "top_texts"),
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
    DriverStage(
        "examples",
        reads=("top_texts", "draws"),
        parameters=("top_k",),
        writes=("bottom_texts", "quantile_texts", "_spreads"),
        fill=partial(from_reductions, "examples"),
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


# With --keep, the sample has too few texts of a rare concept, so the model reads more of those.
_TARGETED = (
    sql_stage(
        "reaches",
        "keep/reaches",
        reads=("alignments", "match", "draws"),
        parameters=("keep", "top_k"),
        writes=("_reaches",),
    ),
    ShardedStage(
        "targeted",
        reads=("reaches",),
        parameters=("keep",),
        writes=("_targeted",),
        noun="texts",
        shard_size=512,
        task=lambda job: partial(tasks.text_activations, layers=job.layers),
    ),
)


def choose_stages(settings: Settings, sweep_only: bool, to_files: bool) -> list[Stage]:
    stages: list[Stage] = [
        SWEEP_SAMPLE if settings.keep else SWEEP_TO_FILES if to_files else SWEEP_ALL
    ]
    for stage in (SWEEP if sweep_only else EXPLAIN)[1:]:
        if settings.keep and stage.name == "selectivity":
            stages += _TARGETED
        if settings.keep and stage.name in ("selectivity", "evidence"):
            stage = replace(stage, reads=(*stage.reads, "targeted"))
        if settings.pool == "max" and stage is EXPLAIN[-1]:  # so that a finished run has it
            stages.append(_MEANS)
        stages.append(stage)
    return stages
