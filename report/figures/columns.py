"""Reading the columns of an Arrow table for plotting."""

from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .fonts import label
from .style import CHARACTER

Numbers = NDArray[np.float64]


def is_numeric(rows: pa.Table, column: str) -> bool:
    kind = rows[column].type
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def numbers(rows: pa.Table, column: str) -> Numbers:
    """A column as floats. NULL and infinity become NaN, which is drawn as a gap."""
    values = rows[column].cast(pa.float64(), safe=False).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)


class Levels:
    """A column's distinct values in the order of the rows. With no column, there is one level.

    `codes` is each row's level. A level's name is its value, or else that of the column `ticks`.
    """

    def __init__(self, rows: pa.Table, column: str | None, ticks: str | None = None) -> None:
        if column is None:
            self.codes, self.values = np.zeros(len(rows), np.intp), [None]
        else:
            values = rows[column].combine_chunks()
            if pa.types.is_dictionary(values.type):
                values = values.dictionary_decode()
            self.codes = pc.dictionary_encode(values, null_encoding="encode").indices.to_numpy()
            firsts = np.unique(self.codes, return_index=True)[1]
            self.values = rows[ticks or column].take(firsts).to_pylist()
        self.names = [label(value) for value in self.values]
        # "3" alone says nothing in a legend or over a panel.
        prefix = f"{column} " if column and not ticks and is_numeric(rows, column) else ""
        self.headings = [prefix + name for name in self.names]

    def __len__(self) -> int:
        return len(self.values)

    @property
    def inches(self) -> float:
        """The approximate width of the longest name, in inches."""
        return CHARACTER * max(map(len, self.names))


def melt(rows: pa.Table, series: str, value: str, names: Mapping[str, str]) -> pa.Table:
    """Stack columns into the one column `value`. `series` says which each row came from."""
    return pa.concat_tables(
        rows.drop_columns(list(names))
        .append_column(series, pa.repeat(name, len(rows)))
        .append_column(value, rows[column].cast(pa.float64()))
        for column, name in names.items()
    )


def with_percentages(query: str, counts: Collection[str]) -> str:
    """The query with each of its `counts` also as a share of their sum, in a column "NAME (%)"."""
    total = f"greatest({' + '.join(counts)}, 1)"
    shares = ", ".join(f'100 * {name} / {total} AS "{name} (%)"' for name in counts)
    return f"SELECT *, {shares} FROM ({query})"
