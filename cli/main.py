"""The `unitgloss` command."""

import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise, takewhile

from cyclopts import CycloptsError

from ..common import UserError
from ..common.terminal import printable
from .app import build_app
from .signals import Interruption, handled_by
from .streams import lasting_streams


def main(argv: Sequence[str] | None = None) -> int:
    interruption = Interruption()
    with lasting_streams():
        try:
            with handled_by(interruption):
                run(sys.argv[1:] if argv is None else argv)
            sys.stdout.flush()
        except (KeyboardInterrupt, Exception) as error:
            # Libraries turn the handler's KeyboardInterrupt into errors of their own.
            if interruption.number or isinstance(error, KeyboardInterrupt):
                _complain("interrupted. A job resumes with the same command.")
                return interruption.end_process()
            if isinstance(error, UserError | OSError | CycloptsError):
                _complain(str(error))
            elif isinstance(error, MemoryError) or "can't allocate memory" in str(error):  # PyTorch
                _complain("There is not enough memory. Ask for a smaller size, or fewer texts.")
            else:
                raise
            with suppress(OSError):
                sys.stdout.flush()
            return 2
    return 0


def run(words: Sequence[str]) -> None:
    if list(words) in ([], ["train"]):
        raise UserError(f"Name a command. `{' '.join(['unitgloss', *words])} --help` lists them.")
    handler, given, _ = build_app().parse_args(words, print_error=False, exit_on_error=False)
    _refuse_flags_as_values(words, [*given.args, *given.kwargs.values()])
    handler(*given.args, **given.kwargs)


def _refuse_flags_as_values(words: Sequence[str], values: list[object]) -> None:
    """A text may start with a hyphen, so Cyclopts would read `--name --overwrite` as a name."""
    taken = [each for value in values for each in (value if isinstance(value, list) else [value])]
    words = list(takewhile("--".__ne__, words))
    for before, word in pairwise(words):
        if word in taken and re.fullmatch(r"--[a-z]\S*", word):
            raise UserError(
                f'"{word}" stands where a value should, after {before}. '
                f"If it is that flag's value, write {before}={word}."
                if before.startswith("--")
                else f"There is no flag {word}. --help lists them."
            )


def _complain(message: str) -> None:
    print(printable(f"unitgloss: {message}"), file=sys.stderr)
