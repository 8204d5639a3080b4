"""Values that Arrow or Python would refuse or get wrong, such as the date 'infinity', as text."""

import duckdb
from duckdb.sqltypes import VARCHAR, DuckDBPyType

# How the ids of those types start
LOSSY = ("date", "time", "interval", "uhugeint", "bignum", "bit", "variant", "geometry")


def with_text_casts(result: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """The same rows, in which DuckDB has written out every value of such a type."""
    types = list(map(_cast_type, result.types))
    if types == result.types:
        return result
    columns = (
        duckdb.SQLExpression(f"#{number}").cast(kind).alias(name)
        for number, (name, kind) in enumerate(zip(result.columns, types, strict=True), 1)
    )
    return result.select(*columns)


def _cast_type(kind: DuckDBPyType) -> DuckDBPyType:
    if kind.id not in ("list", "array", "map", "struct", "tuple", "union"):
        return VARCHAR if kind.id.startswith(LOSSY) else kind
    before = [(name, each) for name, each in kind.children if isinstance(each, DuckDBPyType)]
    after = [(name, _cast_type(each)) for name, each in before]
    if after == before:
        return kind
    if kind.id in ("list", "array"):
        return duckdb.list_type(after[0][1])
    if kind.id == "map":
        return duckdb.map_type(after[0][1], after[1][1])
    return duckdb.struct_type(dict(after)) if kind.id == "struct" else VARCHAR
