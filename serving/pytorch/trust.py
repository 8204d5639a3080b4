"""The factories that this user has named.

A model directory may come from anyone, and a factory is code. So a directory's factory runs only if
it is on a list that is kept outside the directory. `unitgloss export` adds the one it is given.
"""

import os
from pathlib import Path

from ...common import UserError


def list_path() -> Path:
    folder = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    return Path(folder, "unitgloss", "trusted_factories.txt")


def is_trusted(factory: str) -> bool:
    path = list_path()
    return path.is_file() and factory in path.read_text("utf-8").splitlines()


def trust(factory: str) -> None:
    if not is_trusted(factory):
        list_path().parent.mkdir(parents=True, exist_ok=True)
        with list_path().open("a", encoding="utf-8") as file:
            file.write(f"\n{factory}\n" if file.tell() else f"{factory}\n")


def refusal(model: str, factory: str | None) -> UserError:
    return UserError(
        f"{model} is built by code that you have not named, so it was not run. If you trust that "
        f"code, add this line to {list_path()}:\n{factory}"
    )
