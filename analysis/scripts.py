"""The SQL files."""

from pathlib import Path

SQL = Path(__file__).parent / "sql"


def script(name: str) -> str:
    return (SQL / f"{name}.sql").read_text("utf-8")


def scripts_in(folder: str) -> list[str]:
    return sorted(f"{folder}/{file.stem}" for file in (SQL / folder).glob("*.sql"))


def literal(text: str) -> str:
    """The text as a SQL string, for the few places that take no parameter."""
    return "'" + text.replace("'", "''") + "'"
