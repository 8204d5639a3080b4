"""The command line, looked at without running a command."""

from functools import reduce
from operator import getitem

from unitgloss.cli.app import build_app


def parse(words):
    """The values that a command would be given, by name. A mistake raises."""
    _, given, _ = build_app().parse_args(words, print_error=False, exit_on_error=False)
    return dict(given.arguments)


def app_of(command):
    """`command` is a name, such as "train lm"."""
    return reduce(getitem, command.split(), build_app())


def arguments_of(command):
    """A command's <arguments> in their order, and its flags."""
    app = app_of(command)
    return [
        name if name.startswith("--") else f"<{each.field_info.name}>"
        for each in (app.assemble_argument_collection() if app.default_command else ())
        for name in each.names
    ]
