"""The queries in sql/."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from ..analysis import Run
from .numbering import Numbering

SQL = Path(__file__).parent / "sql"


def source(name: str) -> str:
    """A query's SQL. It may read `numbered`: each swept unit, with its `id` and `depth`."""
    return f"""
        WITH numbered AS (
            SELECT layer, unit, depth, (row_number() OVER (ORDER BY depth, unit) - 1)::INTEGER AS id
            FROM _ranges JOIN layers USING (layer)
        )
        FROM ({_read(name)})
    """


def query(run: Run, name: str, *parameters: object) -> pa.Table:
    return run.sql(source(name), *parameters)


def card_query(run: Run, name: str, units: Numbering, ids: range, *parameters: object) -> pa.Table:
    """A query of some units, by layer: DuckDB cannot push a filter on ids into its scans."""
    sql, parts = _read(name), []
    for layer, own in units.ids.items():
        first = max(ids.start, own.start)
        if some := units.units[layer][first - own.start : max(ids.stop - own.start, 0)]:
            rows = run.sql(sql, layer, some[0], some[-1], *parameters)
            found = first + np.searchsorted(some, rows["id"].to_numpy())
            parts.append(rows.set_column(0, "id", pa.array(found)))
    return pa.concat_tables(parts)


def query_texts(run: Run, name: str, examples: pa.Table) -> tuple[pa.Table, pa.Table]:
    """The examples, and their texts. An example gets a `text`, which is a row of the second."""
    text_ids, text = np.unique(examples["text_id"].to_numpy(), return_inverse=True)
    return examples.append_column("text", pa.array(text)), run.sql(_read(name), text_ids.tolist())


def _read(name: str) -> str:
    return (SQL / f"{name}.sql").read_text("utf-8")
