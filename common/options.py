"""Options, each declared once: its type, range and default in a signature, and its help below it.

`@checked` reads that declaration. It gives Python callers the checks, and `cli/` makes the flags
from it. Options that several functions share are the fields of a `Flags` class, which a function
takes as `**options: Unpack[SomeFlags]`.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, wraps
from textwrap import TextWrapper
from types import NoneType, SimpleNamespace
from typing import Annotated, Any, Literal, ParamSpec, TypeVar, get_args, get_origin, get_type_hints

import docstring_parser
from typing_extensions import TypedDict  # unlike Python 3.11's, it remembers its bases

from .errors import UserError
from .option_types import Default, Range, Spelling

P = ParamSpec("P")
Result = TypeVar("Result")
Mark = TypeVar("Mark")


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


class Flags(TypedDict, total=False):
    """The base of a group of options. The string under each field is its help."""


class EncodingFlags(Flags, total=False):
    """Reading text files."""

    encoding: Annotated[str | None, Spelling("NAME")]
    """The encoding of the text files, such as gbk or cp1251. UTF-8, UTF-16, UTF-32 and Windows-1252
    are recognised."""


@dataclass(frozen=True)
class Option:
    parameter: inspect.Parameter
    help: str
    group: str = ""  # the title of the `Flags` that it comes from

    @property
    def name(self) -> str:
        return self.parameter.name

    @property
    def flag(self) -> str:
        return flag_of(self.name)

    @property
    def parts(self) -> list[Any]:
        """Every type, choice and mark in its annotation."""
        return list(_parts(self.parameter.annotation))

    @property
    def choices(self) -> list[Any]:
        literals = (part for part in self.parts if get_origin(part) is Literal)
        return [choice for literal in literals for choice in get_args(literal)]

    @property
    def spelling(self) -> Spelling:
        return self.mark(Spelling) or Spelling()

    def mark(self, kind: type[Mark]) -> Mark | None:
        return next((part for part in self.parts if isinstance(part, kind)), None)

    def check(self, value: Any) -> Any:
        """Return `value` if it is among the choices and within the range."""
        if value is None and NoneType in self.parts:
            return None
        if (choices := self.choices) and value not in choices:
            allowed = f"{', '.join(map(str, choices[:-1]))} or {choices[-1]}"
            raise UserError(f'{self.flag} is {allowed}, not "{value}".')
        if limits := self.mark(Range):
            value = list(value) if isinstance(value, Iterator) else value
            for number in listed(value):
                if wanted := limits.unmet_by(number, whole=float not in self.parts):
                    raise UserError(f"{self.flag} must be {wanted}, not {number}.")
        return value


def checked(function: Callable[P, Result]) -> Callable[P, Result]:
    """Check a public function's arguments, and fill in the defaults of its `Flags`."""
    options, signature = options_of(function), inspect.signature(function)
    shared = [option for option in options.values() if option.group]
    defaults = {option.name: option.parameter.default for option in shared}

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> Result:
        if unknown := [name for name in keywords if name not in options]:
            raise TypeError(
                f"{function.__name__}() got an unexpected keyword argument '{unknown[0]}'"
            )
        given = signature.bind(*arguments, **keywords)
        values = {**dict(zip(options, given.args, strict=False)), **given.kwargs}
        return function(**defaults | {n: options[n].check(v) for n, v in values.items()})  # type: ignore[call-arg]

    return _described(call, options, unlisted=shared)


def with_options_of(
    source: Callable[P, Any],
) -> Callable[[Callable[..., Result]], Callable[P, Result]]:
    """Decorates a function that passes all its arguments on to `source`."""
    options = {n: each for n, each in options_of(source).items() if not each.spelling.python_only}
    return lambda function: _described(function, options, unlisted=options.values())


def options_of(function: Callable[..., Any]) -> dict[str, Option]:
    """A function's own options, and then those of its `Flags`."""
    if hasattr(function, "__options__"):
        return dict(function.__options__)
    text = docstring_parser.parse(function.__doc__ or "", docstring_parser.Style.GOOGLE)
    helps, options = _helps(text), {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is not parameter.VAR_KEYWORD:
            options[name] = Option(parameter, helps.get(name, ""))
        elif group := get_args(parameter.annotation):
            options |= _options_in(*group)
    return options


def values_of(group: type, given: Mapping[str, Any]) -> dict[str, Any]:
    """The options of one `Flags` class: as they are in `given`, or else their defaults."""
    options = _options_in(group)
    return {name: given.get(name, each.parameter.default) for name, each in options.items()}


def listed(given: Any) -> list[Any]:
    """One value, an iterable of them, or None for none."""
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def comma_listed(given: Any) -> list[Any]:
    """Like `listed`, but one string may hold several names, between commas."""
    return [name.strip() for name in given.split(",")] if isinstance(given, str) else listed(given)


@cache
def _options_in(group: Any) -> dict[str, Option]:
    text = docstring_parser.parse_from_object(group, docstring_parser.Style.GOOGLE)
    title = (text.short_description or group.__name__).removesuffix(".")
    options: dict[str, Option] = {}
    for base in group.__orig_bases__:
        options |= _options_in(base) if base is not Flags else {}
    for name, annotation in group.__annotations__.items():
        default = next((p.value for p in _parts(annotation) if isinstance(p, Default)), None)
        kind = inspect.Parameter.KEYWORD_ONLY
        parameter = inspect.Parameter(name, kind, default=default, annotation=annotation)
        options.setdefault(name, Option(parameter, _helps(text).get(name, ""), title))
    return options


def _helps(text: docstring_parser.Docstring) -> dict[str, str]:
    return {each.arg_name: " ".join((each.description or "").split()) for each in text.params}


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for part in get_args(annotation):
        yield from _parts(part)


def _described(function: Any, options: dict[str, Option], unlisted: Iterable[Option]) -> Any:
    """Make `help()` show every option. `unlisted` are those that the docstring lacks."""
    plain = [
        o.parameter.replace(annotation=_unmarked(o.parameter.annotation)) for o in options.values()
    ]
    function.__signature__ = inspect.signature(function).replace(parameters=plain)
    function.__options__ = options
    wrapper = TextWrapper(96, " " * 4, " " * 8, break_on_hyphens=False)
    if lines := [wrapper.fill(f"{each.name}: {each.help}") for each in unlisted]:
        function.__doc__ = "\n".join([inspect.getdoc(function) or "", "\nKeyword Args:", *lines])
    return function


def _unmarked(annotation: Any) -> Any:
    """The type without its `Range` or `Spelling`."""
    if isinstance(annotation, str):  # it names a library that may not be installed
        return annotation
    return get_type_hints(SimpleNamespace(__annotations__={"type": annotation}))["type"]
