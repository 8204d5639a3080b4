"""What each stage of a run was made from and where its rows are, as `_stages` records it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

from ..common.hashes import fingerprint
from .connection import Connection


@dataclass(frozen=True)
class StageRecord:
    """Enough to tell whether a stage is out of date, and to clear it, without its declaration."""

    name: str
    fingerprint: str
    parameters: dict[str, Any]
    reads: Sequence[str]  # other stages
    writes: Sequence[str]  # tables
    rows: str  # the SQL condition that picks the stage's own rows of those tables

    @classmethod
    def of(
        cls,
        name: str,
        parameters: Mapping[str, Any],
        reads: Sequence[Self],
        writes: Sequence[str],
        rows: str = "true",
    ) -> Self:
        """The fingerprint covers the parameters, and the fingerprints of the stages that it reads.

        A parameter that is None is left out of it, so a new option does not outdate older runs.
        """
        plain = json.loads(json.dumps(dict(parameters), default=lambda number: number.item()))
        given = {key: value for key, value in plain.items() if value is not None}
        inputs = {each.name: each.fingerprint for each in reads}
        digest = fingerprint(json.dumps([given, inputs], sort_keys=True))
        return cls(name, digest, plain, list(inputs), list(writes), rows)


def read_records(connection: Connection) -> dict[str, StageRecord]:
    """Those of the stages that have begun, by name."""
    return {
        name: StageRecord(name, digest, json.loads(parameters), *rest)
        for name, digest, parameters, *rest in connection.execute("FROM _stages").fetchall()
    }


def write_record(connection: Connection, record: StageRecord) -> None:
    row = asdict(record) | {"parameters": json.dumps(record.parameters)}
    connection.execute("INSERT INTO _stages VALUES (?, ?, ?, ?, ?, ?)", list(row.values()))


def with_readers(records: Mapping[str, StageRecord], name: str) -> list[StageRecord]:
    """The stage, if it has begun, and every stage that reads it, directly or through others."""
    found = [records[name]] if name in records else []
    for read in found:  # which grows as readers are found
        found += [
            each for each in records.values() if read.name in each.reads and each not in found
        ]
    return found
