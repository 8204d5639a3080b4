"""The method, step by step. The corpus is in `texts` before the first of these runs."""

from dataclasses import replace
from functools import partial

from ...concepts.morphemes import load_morphemes
from .. import tasks
from ..engine.stage import Job, ShardedStage, SqlStage, Stage
from ..tasks import Task

JUDGING = ("evidence/near_duplicates", "evidence/scores", "evidence/verdicts")


def _replication(job: Job) -> tasks.Replication:
    mean_length = int(job.database.settings["mean_length"])
    return tasks.replication_for(job.model, mean_length, job.settings.repeats)


def _sweep_to_file(job: Job) -> Task:
    files = job.database.shard_files
    assert files is not None
    return partial(tasks.sweep_to_file, layers=job.layers, files=files)


def _parse(job: Job) -> Task:
    segmentations = job.database.value("SELECT any_value(segmentations) FROM _segmentations")
    load_morphemes(segmentations)  # once, before each thread would load its own
    return partial(
        tasks.parse,
        parser=job.settings.parser,
        segmentations=segmentations,
        replication=_replication(job),
    )


def match_concepts(table: str, job: Job) -> Task:
    """The task that finds the concepts of `table` in texts."""
    concepts = job.database.query(f"FROM concepts SEMI JOIN {table} USING (concept_id) ORDER BY 1")
    return partial(tasks.match, concepts=concepts)


# Every unit's activation on every text: into the database, or with --shards into files.
_SWEEP = ShardedStage(
    "sweep",
    writes=("_activations",),
    noun="texts",
    shard_size=tasks.SWEEP_SHARD,
    task=lambda job: partial(tasks.sweep, layers=job.layers),
    streams=True,
)
_SWEEP_TO_FILES = replace(_SWEEP, writes=("_shard_files",), task=_sweep_to_file)

SWEEP: tuple[Stage, ...] = (
    _SWEEP,
    # The K texts that activate each unit most.
    SqlStage(
        "top_texts",
        reads=("sweep",),
        settings=("top_k",),
        writes=("_ranges", "top_texts"),
        streams=True,
    ),
)

EXPLAIN: tuple[Stage, ...] = (
    *SWEEP,
    # Their morphemes, words and phrases are the unit's candidates.
    ShardedStage(
        "morphemes",
        settings=("morphemes",),
        writes=("_segmentations",),
        noun="model",
        shard_size=1,
        task=lambda job: tasks.morphemes,
    ),
    ShardedStage(
        "parse",
        reads=("top_texts", "morphemes"),
        settings=("parser", "repeats"),
        writes=("_text_candidates",),
        noun="texts",
        shard_size=64,
        task=_parse,
    ),
    SqlStage("candidates", reads=("top_texts", "parse"), writes=("_concepts", "_candidates")),
    SqlStage("draws", settings=("seed",), writes=("_draws",)),
    # A candidate's degree of alignment is the unit's activation on it, replicated.
    ShardedStage(
        "replicate",
        reads=("candidates",),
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
        settings=("score",),
        writes=("_shortlist_occurrences",),
        noun="texts",
        shard_size=2048,
        task=partial(match_concepts, "_shortlists"),
    ),
    SqlStage("grounded", reads=("sweep", "shortlist"), writes=("_grounded",)),
    # The M best candidates are the unit's concepts.
    SqlStage(
        "alignments", reads=("replicate", "grounded"), settings=("top_m",), writes=("alignments",)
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
        writes=("occurrences",),
        noun="texts",
        shard_size=2048,
        task=partial(match_concepts, "alignments"),
    ),
    SqlStage(
        "selectivity",
        reads=("sweep", "alignments", "one_instance", "match", "draws"),
        writes=("selectivity",),
    ),
    # Evidence asks whether the concepts predict the unit on texts that did not choose them.
    SqlStage(
        "evidence",
        reads=("sweep", "alignments", "match", "draws"),
        writes=("_evidence",),
        scripts=("evidence/own_corpus", *JUDGING, "evidence/store"),
    ),
    SqlStage(
        "examples",
        reads=("top_texts", "draws"),
        writes=("bottom_texts", "quantile_texts", "_spreads"),
    ),
)


def choose_stages(sweep_only: bool, to_files: bool) -> tuple[Stage, ...]:
    first, *rest = SWEEP if sweep_only else EXPLAIN
    return (_SWEEP_TO_FILES if to_files else first, *rest)
