"""Activations kept outside the database, in a Parquet file for each shard."""

import glob
import os
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq

from ..common.files import atomic
from .connection import Connection
from .scripts import literal

SCHEMA = pa.schema(
    {"depth": pa.int16(), "unit": pa.int32(), "cell": pa.int32(), "activation": pa.float32()}
)


@dataclass(frozen=True)
class ShardFiles:
    folder: Path
    prefix: str  # unique to the run, so that runs can share a folder

    @classmethod
    def new(cls, folder: Path) -> Self:
        return cls(folder.resolve(), uuid.uuid4().hex[:12])

    @classmethod
    def of_run(cls, db: Path, settings: dict[str, str]) -> Self | None:
        """They are looked for relative to the database, and then where they were written."""
        if "shards" not in settings:
            return None
        beside = cls(
            (db.resolve().parent / settings["shards"]).resolve(), settings["shards.prefix"]
        )
        as_written = cls(Path(settings["shards.written_at"]), beside.prefix)
        return as_written if as_written.reachable() and not beside.reachable() else beside

    def names(self) -> set[str]:
        return {path.name for path in self.folder.glob(f"{self.prefix}-*.parquet")}

    def reachable(self) -> bool:
        """Whether this machine sees the folder in which the run was begun."""
        return (self.folder / f"{self.prefix}-empty.parquet").exists()

    def write(self, shard: int | str, rows: pa.Table) -> str:
        """Return the file's name. A shard that is run again replaces its file, whole."""
        name = f"{self.prefix}-{shard}.parquet"
        with atomic(self.folder / name) as draft:
            pq.write_table(
                rows,
                draft,
                row_group_size=1 << 17,
                use_dictionary=["depth", "unit"],
                column_encoding={"cell": "DELTA_BINARY_PACKED", "activation": "BYTE_STREAM_SPLIT"},
                compression="zstd",
            )
        return name

    def remove(self) -> None:
        for name in self.names():
            (self.folder / name).unlink()

    def install(self, connection: Connection, db: Path) -> None:
        """Make `_activations` a view of the files, and record where they are."""
        self.write("empty", SCHEMA.empty_table())  # a view needs a file from the start
        self.point_at(connection)
        # With the variable unset, as in plain DuckDB, it looks where the files were written.
        written_at = literal(glob.escape(str(self.folder)))
        connection.execute(f"""
            CREATE OR REPLACE VIEW _activations AS FROM read_parquet(
                coalesce(getvariable('shards'), {written_at}) || '/{self.prefix}-*.parquet',
                hive_partitioning = false
            )
        """)
        settings = {
            "shards": os.path.relpath(self.folder, db.resolve().parent),
            "shards.prefix": self.prefix,
            "shards.written_at": str(self.folder),
        }
        connection.executemany("INSERT OR REPLACE INTO run VALUES (?, ?)", list(settings.items()))

    def forget_lost(self, connection: Connection) -> int:
        """Take missing and damaged files off the ledger, so that the sweep writes them again."""
        lost = 0
        for (name,) in connection.execute("SELECT name FROM _shard_files").fetchall():
            try:
                pq.read_metadata(self.folder / name)
            except (OSError, pa.ArrowException):
                lost += 1
                (self.folder / name).unlink(missing_ok=True)
                shard = int(Path(name).stem.removeprefix(f"{self.prefix}-"))
                connection.execute("DELETE FROM _shard_files WHERE name = ?", [name])
                connection.execute(
                    "DELETE FROM _shards WHERE stage = 'sweep' AND shard = ?", [shard]
                )
                connection.execute(
                    "UPDATE run SET value = 'running' WHERE key = 'stage.sweep.state'"
                )
        if lost:  # or their texts would count twice
            connection.execute("DELETE FROM _sums; DELETE FROM _extremes")
        return lost

    def missing(self, connection: Connection) -> int:
        """How many files that the run has committed are not in the folder."""
        committed = connection.execute("SELECT name FROM _shard_files").fetchall()
        return len({name for (name,) in committed} - self.names())

    def point_at(self, connection: Connection) -> None:
        """If files are missing, reading `activations` must fail, and not give a part of it."""
        folder = (
            self.folder / "some shards are missing" if self.missing(connection) else self.folder
        )
        connection.execute("SET VARIABLE shards = ?", [glob.escape(str(folder))])
