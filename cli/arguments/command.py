"""How a command is declared. A flag that is not given is left to its function's default."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

Add = Callable[..., argparse.Action]  # `add_argument`


class Command(NamedTuple):
    name: str
    handler: str  # module:function, within `cli`
    summary: str
    example: str
    arguments: Callable[[Add], None]

    def set_up(self, parser: argparse.ArgumentParser) -> None:
        parser.description = f"{self.summary[0].upper()}{self.summary[1:]}."
        parser.epilog = f"example:\n  unitgloss {self.name} {self.example}"
        parser.formatter_class = argparse.RawDescriptionHelpFormatter
        parser.argument_default = argparse.SUPPRESS
        parser.allow_abbrev = False  # a flag added later would break an abbreviation in use
        parser.set_defaults(handler=self.handler)
        self.arguments(parser.add_argument)


def command(
    name: str, handler: str, summary: str, example: str
) -> Callable[[Callable[[Add], None]], Command]:
    """Decorates the function that adds the command's arguments."""
    return partial(Command, name, handler, summary, example)


def integers(text: str) -> list[int]:
    return [int(part) for part in text.split(",")]


def numbers(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]
