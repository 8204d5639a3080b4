"""The `unitgloss` command."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from ..common import UserError
from ..common.terminal import printable
from .arguments import build_parser
from .signals import Interruption, handled_by


def main(argv: Sequence[str] | None = None) -> int:
    arguments = vars(build_parser().parse_args(argv))
    # A command's module is imported only now, which keeps --help quick.
    module, function = arguments.pop("handler").split(":")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="replace")
    interruption = Interruption()
    try:
        with handled_by(interruption):
            getattr(import_module(f".{module}", __package__), function)(**arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        _drop_output()
    except (KeyboardInterrupt, Exception) as error:
        # Libraries turn the handler's KeyboardInterrupt into errors of their own.
        if interruption.number or isinstance(error, KeyboardInterrupt):
            print("unitgloss: interrupted. A job resumes with the same command.", file=sys.stderr)
            return interruption.end_process()
        if not isinstance(error, UserError | OSError):
            raise
        print(printable(f"unitgloss: {error}"), file=sys.stderr)
        try:
            sys.stdout.flush()
        except OSError:  # the disk that it goes to is full
            _drop_output()
        return 2
    return 0


def _drop_output() -> None:
    """Python would try to write it once more as it exits, and print that failure too."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
