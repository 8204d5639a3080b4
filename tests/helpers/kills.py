"""Kills a job at random moments, and resumes it. Run this file with a number of kills."""

import random
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from forks import forked, run_forked
from support import assert_same_tables, query, small_corpus, tiny_model
from unitgloss.jobs.alignment.stages import EXPLAIN


def kill_and_resume(model, folder, kills):
    """Counts the kills by the stage in which they came. A job that ended first does not count."""
    (folder / "corpus.txt").write_text("\n".join(small_corpus(1200)))
    command = ["explain", model, folder / "corpus.txt", "--parser=ngram", "--morphemes=corpus"]
    with forked(*command, "--db", folder / "whole.duckdb") as (_, finish):
        started = time.monotonic()
        assert finish()[0] == 0
    seconds, rng, stages = time.monotonic() - started, random.Random(0), Counter()

    while stages.total() < kills:
        db = Path(tempfile.mkdtemp(dir=folder), "run.duckdb")
        with forked(*command, "--db", db) as (job, finish):
            job.join(delay := rng.uniform(0, seconds))
            job.kill()
            status, log = finish()
        if status == 0:
            seconds = delay
            continue
        assert status == -signal.SIGKILL, log
        stages[_stage_of(db)] += 1
        status, log = run_forked(*command, "--db", db)
        assert status == 0, log
        assert_same_tables(db, folder / "whole.duckdb")
        assert list(db.parent.iterdir()) == [db]
    return stages


def _stage_of(db):
    if not db.exists():
        return "texts"
    run = dict(query(db, "FROM run"))
    left = (stage.name for stage in EXPLAIN if run.get(f"stage.{stage.name}.state") != "done")
    return next(left, "closing")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        model = tiny_model(Path(scratch, "tiny"))
        counts = kill_and_resume(model, Path(scratch), int(sys.argv[1]))
    print(f"{counts.total()} killed runs resumed to the same tables. By stage: {dict(counts)}")
