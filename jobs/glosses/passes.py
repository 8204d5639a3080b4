"""Taking a task over one half of the corpus, shard by shard."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from ...common.progress import Progress
from ..engine.job import Job
from ..tasks import Task
from .totals import Totals

# A shard's sums are as large for few sites as for many, so shards are large.
SHARD_SITES = 65_536
UNITS_IN_MEMORY = 4096  # a process runs several shards at once only if together they have no more


@dataclass(frozen=True)
class Half:
    """The fitting texts or the held-out ones. It reads the temporary table `halves`."""

    job: Job
    held_out: bool
    sites: int
    shards: dict[int, int]  # the sites in each, by its number

    @classmethod
    def of(cls, job: Job, held_out: bool) -> Self:
        sizes = job.database.query(
            "SELECT before_by_length // ? AS shard, sum(sites)::BIGINT AS sites FROM halves "
            "WHERE held_out = ? GROUP BY ALL ORDER BY shard",
            SHARD_SITES,
            held_out,
        ).to_pydict()
        shards = dict(zip(sizes["shard"], sizes["sites"], strict=True))
        return cls(job, held_out, sum(shards.values()), shards)

    def sample(self, sites: int) -> list[str]:
        """Random texts that have about so many sites, or else all."""
        return list(self._texts("before_by_key < ?", sites)["text"].to_pylist())

    def map(self, label: str, task: Task, at_once: int | None, done: int = 0) -> Iterator[pa.Table]:
        """The task's rows for each shard after the first `done`."""
        left = list(self.shards)[done:]
        tables = (self._texts("before_by_length // ? = ?", SHARD_SITES, shard) for shard in left)
        sites_done = self.sites - sum(self.shards[shard] for shard in left)
        with Progress(label, "sites", self.sites, sites_done) as progress:
            results = self.job.executor.map(task, tables, at_once)
            for shard in left:
                yield next(results)  # kept in no variable, as it may be large
                progress.advance(self.shards[shard])

    def add_up(self, label: str, task: Task, units: int, *subject: object) -> Totals:
        """The totals of a task's statistics. `subject` must cover all that decides them."""
        totals = Totals(self.job.database.path, label, SHARD_SITES, *subject)
        for rows in self.map(label, task, max(UNITS_IN_MEMORY // units, 1), totals.shards):
            totals.add(rows)
            del rows  # before the next shard makes its own
        return totals

    def _texts(self, condition: str, *parameters: int) -> pa.Table:
        """Shortest first, so that batches are full."""
        return self.job.database.query(
            "SELECT text_id, halves.key, left(text, seen + 1000) AS text "
            "FROM halves JOIN _texts USING (text_id) "
            f"WHERE held_out = ? AND {condition} ORDER BY before_by_length",
            self.held_out,
            *parameters,
        )
