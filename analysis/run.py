"""Reading a run."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import duckdb
import pyarrow as pa

from ..common import UserError
from ..common.errors import require_extra, require_unit
from ..common.files import PathLike
from ..common.unit_lists import units_of
from .connection import connect_to_run, outside_cause, read_settings
from .shard_files import ShardFiles
from .stage_states import DONE, RUNNING, stages_in, state_of
from .text_casts import with_text_casts

if TYPE_CHECKING:
    import pandas

Row = dict[str, Any]

VERDICTS = ["supported", "weak", "unsupported", "too rare to test", "too common to test", "dead"]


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

    def stream(
        self, query: str, *parameters: object, to_print: bool = False
    ) -> pa.RecordBatchReader:
        """Like `sql`, a batch at a time. Read it to its end before the next query."""
        with self._result(query, parameters) as result:
            return (with_text_casts(result) if to_print else result).to_arrow_reader(65_536)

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

    @cached_property
    def layer_sizes(self) -> dict[str, int]:
        """How many units of each layer the run has, from the lowest layer up."""
        sizes = self._connection.execute("SELECT layer, units FROM layers ORDER BY depth")
        return dict(sizes.fetchall())

    @cached_property
    def layer_units(self) -> dict[str, Sequence[int]]:
        """The numbers of those units."""
        return units_of(self.layer_sizes, self.settings.get("units"))

    @cached_property
    def corpus_size(self) -> int:
        return int(self.sql("SELECT count(*) FROM texts")[0][0].as_py())

    @property
    def sample_size(self) -> int | None:
        """How many texts `activations` has, if --keep has left some out."""
        keep = int(self.settings.get("keep", 0))
        return keep if keep and keep < self.corpus_size else None

    @property
    def half_done(self) -> list[str]:
        """The stages that were cut short, whose tables lack rows."""
        return [s for s in stages_in(self.settings) if state_of(self.settings, s) == RUNNING]

    def done(self, stage: str) -> bool:
        return state_of(self.settings, stage) == DONE

    def fold(self, text: str) -> str:
        """The text as the run's model sees it, and so as its concepts are written."""
        return text.lower() if self.settings["lowercase"] == "true" else text

    def diagnoses(self) -> list[Row]:
        return list(self.sql("FROM diagnoses ORDER BY diagnosis").to_pylist())

    def require(self, layer: str, unit: int | None = None) -> None:
        if not self.has_corpus:
            raise UserError("This run holds only diagnostics. `unitgloss explain` adds its units.")
        sizes = self.layer_sizes
        if layer not in sizes:
            raise UserError(f'This run has no layer "{layer}". Its layers are {", ".join(sizes)}.')
        if unit is not None and unit not in (units := self.layer_units[layer]):
            if self.settings.get("units"):
                listing = ", ".join(map(str, units))
                raise UserError(f"This run was made with --units. Of {layer}, it has {listing}.")
            require_unit(layer, unit, sizes[layer])
        if not self.done("top_texts"):
            raise UserError("This run has not finished its sweep. Repeat its command to resume it.")


def open_run(file: PathLike) -> Run:
    """Open a run database for reading: with `sql`, `df` and `settings`, until `close`.

    Args:
        file: A run database.
    """
    return Run(file)
