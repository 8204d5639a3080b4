"""The command line, looked at without running a command."""

from unitgloss.cli.app import build_app


def parse(words):
    """The values that a command would be given, by name. A mistake raises."""
    _, given, _ = build_app().parse_args(words, print_error=False, exit_on_error=False)
    return dict(given.arguments)


def arguments_of(command):
    """The <arguments> of a command, such as "train lm", in their order, and its flags."""
    app = build_app()
    for word in command.split():
        app = app[word]
    return [
        name if name.startswith("--") else f"<{each.field_info.name}>"
        for each in (app.assemble_argument_collection() if app.default_command else ())
        for name in each.names
    ]
