"""A command's arguments and flags, made from the options of the function that it calls."""

import inspect
import os
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache, partial
from types import NoneType
from typing import Annotated, Any, get_origin

from cyclopts import Group, Parameter, Token

from ..common import UserError
from ..common.options import Option, options_of
from .app import ARGUMENTS

Handler = Callable[..., object]

# These only count a flag's values. If Pydantic is loaded, Cyclopts also holds the result to them.
SHAPES = {"repeated": list[Any], "several": list[Any], "two": tuple[Any, Any]}
PATH = os.PathLike[str]
REQUIRED = inspect.Parameter.empty


def command(
    *sources: Callable[..., Any], flags: Collection[str] = ("db", "out")
) -> Callable[[Handler], Handler]:
    """Give a handler the options of the `sources`, and those that its own docstring describes.

    What goes by position in Python does so here, except for `flags`. The handler is called with
    the options that were given, as keywords.
    """

    def declare(handler: Handler) -> Handler:
        options = {name: each for source in sources for name, each in options_of(source).items()}
        options |= {name: each for name, each in options_of(handler).items() if each.help}
        labels = {
            name: each.flag if name in flags or _is_keyword(each) else name.upper()
            for name, each in options.items()
            if not each.spelling.python_only
        }
        parameters = [_parameter(options[name], labels) for name in labels]
        parameters.sort(key=lambda parameter: parameter.kind)
        # An argument that may be None can be left out here, even if Python needs it.
        absent = {name: None for name in labels if options[name].parameter.default is REQUIRED}

        def run(*arguments: Any, **keywords: Any) -> None:
            given = dict(zip((each.name for each in parameters), arguments, strict=False))
            handler(**absent | given | keywords)

        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__options__ = options  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return declare


def _parameter(option: Option, labels: dict[str, str]) -> inspect.Parameter:
    """The option as Cyclopts takes it. Its range and choices are left for its function to check."""
    label, default, parts = labels[option.name], option.parameter.default, option.parts
    is_flag, values = label.startswith("--"), option.spelling.values
    if default is REQUIRED and NoneType in parts:
        default = None
    settings: dict[str, Any] = {
        "help": re.sub(r"`(\w+)`", lambda name: labels.get(name[1], name[1]), option.help),
        "group": _group(option.group or "Options") if is_flag else ARGUMENTS,
        "show_default": default is not False and default not in (None, REQUIRED, ()) and _shown,
        "negative": (),
        "json_list": False,
        "json_dict": False,
        "allow_repeating": is_flag,
    }
    if bool in parts:
        shape: Any = bool
        settings |= {"negative": f"--no-{label[2:]}"} if default else {}
    else:
        if not is_flag and {Iterable, Sequence} & set(map(get_origin, parts)):
            values = "several"
        shape, kind = SHAPES.get(values, Any), _kind(option)
        settings |= {
            "name": label,
            "metavar": _metavar(option, kind) if is_flag else None,
            "converter": partial(_convert, label, kind, values),
            "consume_multiple": values == "several" and is_flag,
            # A text or a query may start with a hyphen. A path that does is a mistyped flag.
            "allow_leading_hyphen": kind is str and values != "several" and PATH not in parts,
        }
    how = inspect.Parameter.KEYWORD_ONLY if is_flag else inspect.Parameter.POSITIONAL_ONLY
    shape = shape | None if default is None else shape
    annotation = Annotated[shape, Parameter(**settings)]
    return inspect.Parameter(option.name, how, default=default, annotation=annotation)


def _convert(label: str, kind: type, values: str, _: object, tokens: Sequence[Token]) -> Any:
    if label.startswith("--") and values != "repeated":  # of a flag given twice, the last counts
        tokens = tokens[-1 - tokens[-1].index :]
    texts = [token.value for token in tokens]
    try:
        if values == "one":
            return kind(texts[0])
        return list(map(kind, texts[0].split(",") if values == "commas" else texts))
    except ValueError:
        wanted = "whole numbers" if kind is int else "numbers"
        raise UserError(f'{label} takes {wanted}, not "{" ".join(texts)}".') from None


def _is_keyword(option: Option) -> bool:
    return option.parameter.kind is inspect.Parameter.KEYWORD_ONLY


def _kind(option: Option) -> type:
    """What each value is read as. A column's name or number, for one, stays a string."""
    types = [*option.parts, *map(type, option.choices)]
    return next((kind for kind in (str, float, int) if kind in types), str)


def _metavar(option: Option, kind: type) -> str:
    usual = option.name.upper() if kind is str else "N"
    return option.spelling.metavar or "|".join(map(str, option.choices)) or usual


def _shown(default: Any) -> str:
    return ",".join(map(str, default)) if isinstance(default, tuple) else str(default)


@cache
def _group(title: str) -> Group:
    return Group(title, sort_key=1 + (title != "Options"))
