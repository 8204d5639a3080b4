"""The SQL files, and those of them that make a run's tables and views."""

import re
from pathlib import Path

SQL = Path(__file__).parent / "sql"
_DIAGNOSTICS = [
    f"diagnostics/schema/{name}"
    for name in (
        "diagnoses",
        "behaviour",
        "ablation",
        "probes",
        "interventions",
        "decomposition",
        "arithmetic",
    )
]
SCHEMAS = (  # a view comes after those that it reads
    "schema",
    "evidence/schema",
    "validation/schema",
    "audit/schema",
    "studies/schema",
    *sorted(f"studies/scores/{file.stem}" for file in SQL.glob("studies/scores/*.sql")),
    "studies/scores",
    *sorted(f"studies/views/{file.stem}" for file in SQL.glob("studies/views/*.sql")),
    *_DIAGNOSTICS,
)


def script(name: str) -> str:
    return (SQL / f"{name}.sql").read_text("utf-8")


def diagnostic_tables() -> list[str]:
    """By their schemas, since a user's own copy of one has a column `diagnosis` too."""
    return re.findall(r"CREATE TABLE (\w+)", "".join(map(script, _DIAGNOSTICS)))
