"""Reading a run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import duckdb
import pyarrow as pa

from ..common import UserError
from ..common.files import PathLike
from .connection import connect_to_run, read_settings
from .shard_files import ShardFiles

Row = dict[str, Any]


@dataclass(frozen=True)
class Card:
    """What a run knows of one unit."""

    unit: Row  # its rows of `units` and `selectivity`
    concepts: list[Row]  # concept, kind, doa, and how many texts contain it; by rank
    top_texts: list[Row]  # text_id, activation, label, the text that the model saw, truncated


class Run:
    """A run database, open for reading. Close it before a job writes to the same file."""

    def __init__(self, file: PathLike) -> None:
        self._connection = connect_to_run(Path(file))
        self.settings = read_settings(self._connection)
        if files := ShardFiles.of_run(Path(file), self.settings):
            files.point_at(self._connection)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def sql(self, query: str, *parameters: object) -> pa.Table:
        """The result of a query, in which each `?` stands for one of the `parameters`."""
        return self.stream(query, *parameters).read_all()

    def stream(self, query: str, *parameters: object) -> pa.RecordBatchReader:
        """Like `sql`, a batch at a time. Read it to its end before the next query."""
        try:
            result = self._connection.sql(query, params=parameters)
            if result is None:
                raise UserError("That statement gives no rows. Try: FROM alignments LIMIT 5")
            return result.to_arrow_reader(65_536)
        except duckdb.Error as error:
            raise UserError(str(error)) from error

    def summary(self) -> pa.Table:
        """A row for each layer: its counts of units and concepts, and its mean selectivities."""
        return self.sql("""
            SELECT
                layer, units, count(*) FILTER (dead) AS dead,
                avg(interpretable::INTEGER) AS interpretable,
                (SELECT count(DISTINCT concept_id) FROM alignments WHERE layer = layers.layer)
                    AS concepts,
                avg(COLUMNS(['replicate', 'one_instance', 'inclusion', 'random']))
            FROM layers LEFT JOIN units USING (layer) LEFT JOIN selectivity USING (layer, unit)
            GROUP BY layer, depth, units ORDER BY depth
        """)

    def layer(self, layer: str) -> pa.Table:
        """A row for each of a layer's units: `units`, `selectivity` and its aligned concepts."""
        self._require(layer)
        return self.sql(
            """
            WITH labels AS (
                SELECT unit, list({concept: concept, kind: kind} ORDER BY rank) AS concepts
                FROM alignments WHERE layer = $1 GROUP BY unit
            )
            FROM units LEFT JOIN selectivity USING (layer, unit) LEFT JOIN labels USING (unit)
            WHERE layer = $1 ORDER BY unit
            """,
            layer,
        )

    def card(self, layer: str, unit: int) -> Card:
        self._require(layer, unit)

        def rows(query: str) -> list[Row]:
            return list(self.sql(query, layer, unit).to_pylist())

        [figures] = rows("""
            FROM units LEFT JOIN selectivity USING (layer, unit) WHERE layer = ? AND unit = ?
        """)
        concepts = rows("""
            SELECT concept, kind, doa, count(text_id) AS texts
            FROM alignments LEFT JOIN occurrences USING (concept_id)
            WHERE layer = ? AND unit = ? GROUP BY rank, concept, kind, doa ORDER BY rank
        """)
        top_texts = rows("""
            SELECT text_id, activation, label, left(text, seen) AS text, truncated
            FROM top_texts JOIN _texts USING (text_id) WHERE layer = ? AND unit = ? ORDER BY rank
        """)
        return Card(figures, concepts, top_texts)

    def _require(self, layer: str, unit: int | None = None) -> None:
        sizes = dict(self._connection.execute("SELECT layer, units FROM layers").fetchall())
        if layer not in sizes:
            raise UserError(f'This run has no layer "{layer}". Its layers are {", ".join(sizes)}.')
        if unit is not None and not 0 <= unit < sizes[layer]:
            raise UserError(f"{layer} has no unit {unit}. Its units are 0 to {sizes[layer] - 1}.")
        if self.settings["stage.top_texts.state"] != "done":
            raise UserError("This run has not finished its sweep. Repeat its command to resume it.")


def open_run(file: PathLike) -> Run:
    return Run(file)
