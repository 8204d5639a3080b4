"""The user's own code, named as module:function."""

import sys
from collections.abc import Callable
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any

from .errors import UserError, first_line

Preprocess = str | Callable[[str], str]
"""The user's own cleaning: a function, or its name as "module:function"."""


def load_function(name: str, flag: str) -> Callable[..., Any]:
    """The module may be installed, or lie in the current folder."""
    module, _, attribute = name.partition(":")
    if not module or not attribute:
        raise UserError(f'{flag} takes module:function, not "{name}".')
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        function = reduce(getattr, attribute.split("."), import_module(module.removesuffix(".py")))
    except Exception as error:  # the module may raise anything
        raise UserError(
            f"Cannot load {name}: {type(error).__name__}: {first_line(error)}"
        ) from error
    if not callable(function):
        raise UserError(f"{name} is not a function. Give {flag} the name of one.")
    return function
