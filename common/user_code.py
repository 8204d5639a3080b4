"""The user's own code, named as module:function."""

import inspect
import re
import sys
from collections.abc import Callable, Iterable
from functools import partial, reduce
from importlib import import_module
from pathlib import Path
from types import BuiltinMethodType, CodeType, FunctionType, MethodType
from typing import Annotated, Any

from .errors import UserError, first_line
from .hashes import fingerprint
from .option_types import Spelling

Preprocess = Annotated[str | Callable[[str], str], Spelling("MODULE:FUNCTION")]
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


def load_preprocess(preprocess: Preprocess | None) -> Callable[[str], str] | None:
    return load_function(preprocess, "--preprocess") if isinstance(preprocess, str) else preprocess


def fingerprint_of(preprocess: Preprocess | None) -> str:
    """Tells one `--preprocess` function from another, and is empty for none.

    It covers the code, and the constants and functions of its own module that it uses. A list,
    dict or set counts as a constant if its name is in capitals.
    The function's name, comments and docstring play no part.
    """
    if (function := load_preprocess(preprocess)) is None:
        return ""
    return fingerprint(repr(_described(function, [])))


def _described(value: Any, callers: list[FunctionType]) -> object:
    """As nested lists that are the same in every process. An object goes by its class alone."""

    def each(values: Iterable[Any], callers: list[FunctionType] = callers) -> list[object]:
        return [_described(part, callers) for part in values]

    match value:
        case str() | bytes() | int() | float() | None:
            return value
        case re.Pattern():
            return [value.pattern, value.flags]
        case tuple() | list():
            return each(value)
        case set() | frozenset():
            return sorted(map(repr, each(value)))
        case dict():
            return each(value.items())
        case partial():
            return each([value.func, value.args, value.keywords])
        case BuiltinMethodType():
            return [value.__qualname__, *each([value.__self__])]
        case MethodType():
            return each([value.__func__, value.__self__])
        case CodeType():
            return each([value.co_code, value.co_names, value.co_consts])
        case FunctionType() if value not in callers and (
            not callers or callers[0].__module__ == value.__module__
        ):
            code, module = value.__code__, value.__globals__
            constants = [None if x is value.__doc__ else x for x in code.co_consts]
            outer = {name: module[name] for name in _names_in(code) & module.keys()}
            outer |= inspect.getclosurevars(value).nonlocals
            # A log or a cache changes as the function runs. A constant, like STOP_WORDS, does not.
            changing = {n for n, x in outer.items() if isinstance(x, list | dict | set)}
            outer = {n: x for n, x in outer.items() if n not in changing or n.isupper()}
            parts = [code.replace(co_consts=tuple(constants)), sorted(outer.items())]
            return each([*parts, value.__defaults__, value.__kwdefaults__], [*callers, value])
        case _ if not callers and hasattr(value, "__wrapped__"):  # by functools.cache, for one
            return _described(value.__wrapped__, callers)
    return getattr(value, "__qualname__", type(value).__qualname__)


def _names_in(code: CodeType) -> set[str]:
    """The global names that it uses, those in its comprehensions and lambdas included."""
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*map(_names_in, inner))
