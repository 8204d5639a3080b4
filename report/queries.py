"""The queries in sql/. The pages know a unit by its `id`, which counts through all the layers."""

from itertools import accumulate
from pathlib import Path

import numpy as np
import pyarrow as pa

from ..analysis import Run

SQL = Path(__file__).parent / "sql"


def source(name: str) -> str:
    """A query's SQL. It may read `numbered`: each unit, with its `id` and its layer's `depth`."""
    return f"""
        WITH numbered AS (
            SELECT layer, unit, depth, (row_number() OVER (ORDER BY depth, unit) - 1)::INTEGER AS id
            FROM _ranges JOIN layers USING (layer)
        )
        FROM ({_read(name)})
    """


def query(run: Run, name: str, *parameters: object) -> pa.Table:
    return run.sql(source(name), *parameters)


def ids_by_layer(run: Run) -> dict[str, range]:
    ends = [0, *accumulate(run.layer_sizes.values())]
    return dict(zip(run.layer_sizes, map(range, ends, ends[1:]), strict=True))


def card_query(run: Run, name: str, ids: range, *parameters: object) -> pa.Table:
    """A query in sql/card, a layer at a time: DuckDB cannot push a filter on ids into its scans."""
    sql, parts = _read(f"card/{name}"), []
    for layer, own in ids_by_layer(run).items():
        first = max(ids.start, own.start)
        if units := run.layer_units[layer][first - own.start : max(ids.stop - own.start, 0)]:
            rows = run.sql(sql, layer, units[0], units[-1], *parameters)
            found = first + np.searchsorted(units, rows["id"].to_numpy())
            parts.append(rows.set_column(0, "id", pa.array(found)))
    return pa.concat_tables(parts)


def _read(name: str) -> str:
    return (SQL / f"{name}.sql").read_text("utf-8")
