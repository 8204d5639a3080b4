"""The queries in sql/. The pages know a unit by its `id`, which counts through all the layers."""

from itertools import accumulate
from pathlib import Path

import pyarrow as pa

from ..analysis import Run

SQL = Path(__file__).parent / "sql"


def source(name: str) -> str:
    """A query's SQL. It may read `numbered`: the layers, each with the id of its `first` unit."""
    return f"""
        WITH numbered AS (
            SELECT *, (sum(units) OVER (ORDER BY depth) - units)::INTEGER AS first FROM layers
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
    sql = _read(f"card/{name}")
    return pa.concat_tables(
        run.sql(sql, layer, own.start, ids.start - own.start, ids.stop - own.start, *parameters)
        for layer, own in ids_by_layer(run).items()
        if own.start < ids.stop and ids.start < own.stop
    )


def _read(name: str) -> str:
    return (SQL / f"{name}.sql").read_text("utf-8")
