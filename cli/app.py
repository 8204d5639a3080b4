"""The catalogue as a Cyclopts application."""

from cyclopts import App, Group
from cyclopts.help import DefaultFormatter, PanelSpec
from rich import box

from .. import __version__
from .catalogue import GROUPS

ARGUMENTS = Group("Arguments", sort_key=0)
TRAIN = "Train a classifier, a translator or a recurrent network."


def build_app() -> App:
    app = App(
        name="unitgloss",
        help="Tells you what each unit of a text model detects.",
        help_epilogue="Each command has --help. Start with: unitgloss demo",
        help_format="plaintext",
        help_formatter=DefaultFormatter(panel_spec=PanelSpec(box=box.SIMPLE, padding=(0, 1))),
        version=__version__,
        group_arguments=ARGUMENTS,
        group_commands=Group("About", sort_key=len(GROUPS)),
    )
    train = App(
        name="train", help=TRAIN, help_epilogue="", group_arguments=ARGUMENTS, version_flags=()
    )
    for place, (title, commands) in enumerate(GROUPS.items()):
        group = Group(title, sort_key=place)
        for rank, (name, handler, summary, example) in enumerate(commands):
            word = name.removeprefix("train ")
            if word != name and "train" not in app:
                train.group = (group,)
                app.command(train)
            (app if word == name else train).command(
                f"{__package__}.commands.{handler}",
                name=word,
                help=summary,
                help_epilogue=f"Example: unitgloss {name} {example}",
                group=group,
                sort_key=rank,
                version_flags=(),
            )
    return app
