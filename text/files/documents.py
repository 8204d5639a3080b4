"""JSON, within the limits on size and nesting."""

import json
from collections.abc import Iterable
from typing import Any

from ...common import UserError
from ...common.files import PathLike
from ...common.limits import DEEPEST_NESTING, LONGEST_DOCUMENT
from .lines import read_blocks


def read_json(path: PathLike, encoding: str | None = None) -> Any:
    """Read a file that holds one JSON value. None if the file is blank."""
    return parse_document(read_blocks(path, encoding), str(path))


def parse_document(pieces: Iterable[str], name: str) -> Any:
    taken, length = [], 0
    for piece in pieces:
        if (length := length + len(piece)) > LONGEST_DOCUMENT:
            raise UserError(
                f"{name} has over {LONGEST_DOCUMENT:,} characters in one JSON value. "
                "Save it as JSON Lines."
            )
        taken.append(piece)
    return parse_json("".join(taken), name)


def parse_json(text: str, name: str, line: int = 1) -> Any:
    """The value of `text`, which starts on that line of the file `name`. None if it is blank."""
    try:
        value = json.loads(text.rstrip()) if text.strip() else None
        if text.count("[") + text.count("{") <= DEEPEST_NESTING or _is_shallow(value):
            return value
    except json.JSONDecodeError as error:
        where = f"{name}, line {line + error.lineno - 1}"
        raise UserError(f"{where}: not valid JSON ({error.msg}).") from error
    except ValueError as error:  # Python reads no integer of over 4,300 digits
        raise UserError(f"{name}, line {line}: a number is too long. Put it in quotes.") from error
    except RecursionError:
        pass
    raise UserError(f"{name}, line {line}: JSON that is nested over {DEEPEST_NESTING} deep.")


def _is_shallow(value: Any) -> bool:
    level: list[Any] = [[value]]
    for _ in range(DEEPEST_NESTING + 1):
        members = (each.values() if isinstance(each, dict) else each for each in level)
        level = [member for each in members for member in each if isinstance(member, list | dict)]
    return not level
