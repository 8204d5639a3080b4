"""The queries in sql/. The pages know a unit by its `id`, which counts through all the layers."""

from pathlib import Path

import pyarrow as pa

from ..analysis import Run

SQL = Path(__file__).parent / "sql"


def source(name: str) -> str:
    """The query, which may read `numbered`: the layers, each with the id of its `first` unit."""
    return f"""
        WITH numbered AS (
            SELECT *, (sum(units) OVER (ORDER BY depth) - units)::INTEGER AS first FROM layers
        )
        FROM ({(SQL / f"{name}.sql").read_text("utf-8")})
    """


def query(run: Run, name: str, *parameters: object) -> pa.Table:
    return run.sql(source(name), *parameters)


def layers_of(run: Run) -> pa.Table:
    return query(run, "layers")


def id_of(run: Run, layer: str, unit: int) -> int:
    run.require(layer, unit)
    firsts = {row["layer"]: row["first"] for row in layers_of(run).to_pylist()}
    return int(firsts[layer] + unit)
