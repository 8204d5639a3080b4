"""Every command and its flags. Nothing here imports a library, which keeps --help quick."""

import argparse

from . import diagnostics, experiments, models, results, runs, training
from .command import Command

GROUPS: dict[str, list[Command]] = {
    "explain a model's units": [runs.demo, runs.explain, runs.sweep, runs.validate, runs.study],
    "read a run": [results.show, results.sql, results.report, results.explore],
    "audit a classifier": [runs.shortcuts, runs.why],
    "diagnose a sequence model": [
        *(diagnostics.score, diagnostics.ablate, diagnostics.states),
        *(diagnostics.probe, diagnostics.intervene, diagnostics.decompose),
    ],
    "bring a model": [models.export, models.trace, models.serve, models.doctor],
    "train a model": [
        *(training.vdcnn, training.bytenet, training.lm, training.arithmetic),
        training.translate,
    ],
    "repeat published experiments": [
        experiments.reproduce,
        experiments.depths,
        experiments.arithmetic,
    ],
}
COMMANDS = [command for group in GROUPS.values() for command in group]


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="unitgloss",
        description=f"Tells you what each unit of a text model detects.\n\n{_listing()}",
        epilog="Start with: unitgloss demo",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    commands = parser.add_subparsers(metavar="COMMAND", required=True, help="each has --help")
    train = commands.add_parser("train", description="Train a model.")
    architectures = train.add_subparsers(metavar="ARCHITECTURE", required=True)
    for command in COMMANDS:
        if (word := command.name.removeprefix("train ")) == command.name:
            command.set_up(commands.add_parser(word))
        else:
            command.set_up(architectures.add_parser(word, help=command.summary))
    return parser


def _listing() -> str:
    return "\n\n".join(
        "\n".join([f"{title}:", *(f"  {each.name:18}{each.summary}" for each in commands)])
        for title, commands in GROUPS.items()
    )
