"""The `unitgloss` command."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from ..common import UserError
from ..common.terminal import printable
from .arguments import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = vars(build_parser().parse_args(argv))
    # A command's module is imported only now, which keeps --help quick.
    module, function = arguments.pop("handler").split(":")
    try:
        getattr(import_module(f".{module}", __package__), function)(**arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (UserError, OSError) as error:
        print(printable(f"unitgloss: {error}"), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("unitgloss: interrupted. The same command again resumes.", file=sys.stderr)
        return 130
    return 0
