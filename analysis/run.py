"""Reading a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import duckdb
import pyarrow as pa

from ..common import UserError
from ..common.errors import require_extra
from ..common.files import PathLike
from .connection import connect_to_run, outside_cause, read_settings
from .shard_files import ShardFiles

if TYPE_CHECKING:
    import pandas

Row = dict[str, Any]

VERDICTS = ["supported", "weak", "unsupported", "too rare to test", "dead"]


@dataclass(frozen=True)
class Card:
    """What a run knows of one unit."""

    unit: Row  # its rows of `units`, `selectivity` and `evidence`
    concepts: list[Row]  # by rank: concept, kind, doa, texts that contain it, evidence, insertion
    top_texts: list[Row]  # text_id, activation, label, the text that the model saw, truncated
    other_texts: list[Row]  # the same, with its `place`: texts at quantiles, and the lowest
    second_evidence: list[Row]  # these three are empty until `validate` has filled them
    ablation: list[Row]
    class_effects: list[Row]  # from the class that it pushes up most, to the one most down


class Run:
    """A run database, open for reading. Close it before a job writes to the same file."""

    def __init__(self, file: PathLike) -> None:
        self.file = Path(file)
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

    def df(self, query: str, *parameters: object) -> "pandas.DataFrame":
        """Like `sql`, as a pandas DataFrame."""
        require_extra("pandas", "A DataFrame")
        with self._result(query, parameters) as result:
            return result.df()

    def stream(self, query: str, *parameters: object) -> pa.RecordBatchReader:
        """Like `sql`, a batch at a time. Read it to its end before the next query."""
        with self._result(query, parameters) as result:
            return result.to_arrow_reader(65_536)

    @contextmanager
    def _result(self, query: str, parameters: tuple[object, ...]) -> Iterator[Any]:
        try:
            result = self._connection.sql(query, params=parameters)
            if result is None:
                raise UserError("That statement gives no rows. Try: FROM alignments LIMIT 5")
            yield result
        except duckdb.Error as error:
            raise outside_cause(error, self.file) or UserError(str(error)) from error

    @property
    def has_corpus(self) -> bool:
        """A run without one holds only diagnostics."""
        return "corpus_hash" in self.settings

    @property
    def half_done(self) -> list[str]:
        """The stages that were cut short, whose tables hold only some of their rows."""
        states = (key.removeprefix("stage.") for key, v in self.settings.items() if v == "running")
        return [key.removesuffix(".state") for key in states if key.endswith(".state")]

    def diagnoses(self) -> list[Row]:
        return list(self.sql("FROM diagnoses ORDER BY diagnosis").to_pylist())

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

    def verdicts(self) -> pa.Table:
        """A row for each layer: its units by verdict, and how many `validate` found supported."""
        return self.sql("""
            WITH checked AS (
                SELECT layer, verdict, 'twin' AS run FROM twin
                UNION ALL SELECT layer, verdict, 'second' FROM second_evidence
            ), supported AS (
                SELECT layer, run, count(*) FILTER (verdict = 'supported') AS n
                FROM checked GROUP BY ALL
            )
            SELECT
                layer, units,
                count(*) FILTER (verdict = 'supported') AS supported,
                count(*) FILTER (verdict = 'weak') AS weak,
                count(*) FILTER (verdict = 'unsupported') AS unsupported,
                count(*) FILTER (verdict = 'too rare to test') AS too_rare,
                count(*) FILTER (verdict = 'dead') AS dead,
                (SELECT n FROM supported WHERE layer = layers.layer AND run = 'twin') AS twin,
                (SELECT n FROM supported WHERE layer = layers.layer AND run = 'second') AS second
            FROM layers LEFT JOIN evidence USING (layer)
            GROUP BY layer, depth, units ORDER BY depth
        """)

    def layer(self, layer: str) -> pa.Table:
        """A row for each of a layer's units, with figures and concepts, best supported first."""
        self.require(layer)
        return self.sql(
            """
            WITH labels AS (
                SELECT unit, list({concept: concept, kind: kind} ORDER BY rank) AS concepts
                FROM alignments WHERE layer = $1 GROUP BY unit
            )
            FROM units
            LEFT JOIN selectivity USING (layer, unit)
            LEFT JOIN evidence USING (layer, unit)
            LEFT JOIN labels USING (unit)
            WHERE layer = $1 ORDER BY list_position($2, verdict), auc_low DESC, unit
            """,
            layer,
            VERDICTS,
        )

    def card(self, layer: str, unit: int) -> Card:
        self.require(layer, unit)
        here = "WHERE layer = $1 AND unit = $2"

        def rows(query: str) -> list[Row]:
            return list(self.sql(query, layer, unit).to_pylist())

        [figures] = rows(f"""
            FROM units LEFT JOIN selectivity USING (layer, unit)
            LEFT JOIN evidence USING (layer, unit) {here}
        """)
        concepts = rows(f"""
            SELECT
                concept, kind, doa, auc, q_value, verdict, effect_size,
                (SELECT count(*) FROM occurrences WHERE concept_id = alignments.concept_id) AS texts
            FROM alignments
            LEFT JOIN concept_evidence USING (layer, unit, concept_id)
            LEFT JOIN insertion USING (layer, unit, concept_id)
            {here} ORDER BY rank
        """)
        text = "text_id, activation, label, left(text, seen) AS text, truncated"
        other_texts = rows(f"""
            SELECT place, {text}
            FROM (
                SELECT quantile AS place, text_id, activation FROM quantile_texts {here}
                UNION ALL SELECT 0, text_id, activation FROM bottom_texts {here} AND rank = 1
            )
            JOIN _texts USING (text_id) ORDER BY place DESC
        """)
        return Card(
            figures,
            concepts,
            rows(f"SELECT {text} FROM top_texts JOIN _texts USING (text_id) {here} ORDER BY rank"),
            other_texts,
            rows(f"FROM second_evidence {here}"),
            rows(f"FROM ablation {here} ORDER BY contains DESC"),
            rows(f"FROM class_effects {here} ORDER BY logit DESC"),
        )

    def require(self, layer: str, unit: int | None = None) -> None:
        if not self.has_corpus:
            raise UserError("This run holds only diagnostics. `unitgloss explain` adds its units.")
        sizes = dict(self._connection.execute("SELECT layer, units FROM layers").fetchall())
        if layer not in sizes:
            raise UserError(f'This run has no layer "{layer}". Its layers are {", ".join(sizes)}.')
        if unit is not None and not 0 <= unit < sizes[layer]:
            raise UserError(f"{layer} has no unit {unit}. Its units are 0 to {sizes[layer] - 1}.")
        if self.settings["stage.top_texts.state"] != "done":
            raise UserError("This run has not finished its sweep. Repeat its command to resume it.")


def open_run(file: PathLike) -> Run:
    return Run(file)
