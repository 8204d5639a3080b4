"""`unitgloss train` and `translate`."""

import shlex
from typing import Any

from ... import models
from ...common.progress import note
from ...common.terminal import printable
from ...text.files.paths import as_path
from ..flags import command
from ..terminal.tables import console, table


@command(models.train_vdcnn)
def vdcnn(corpus: list[str], out: str, **options: Any) -> None:
    _report(models.train_vdcnn(list(map(as_path, corpus)), out, **options), out)


@command(models.train_bytenet)
def bytenet(out: str, **options: Any) -> None:
    _report(models.train_bytenet(out=out, **options), out)


@command(models.train_lm)
def lm(corpus: list[str], out: str, **options: Any) -> None:
    record = models.train_lm(list(map(as_path, corpus)), out, **options)
    print(f"validation perplexity: {record['validation_perplexity']:.1f}")
    _report(record, out)


@command(models.train_arithmetic)
def arithmetic(out: str, **options: Any) -> None:
    record = models.train_arithmetic(out, **options)
    print(f"validation mean squared error: {record['validation_error']:.2f}")
    _report(record, out)


@command(models.translate)
def translate(**options: Any) -> None:
    result = models.translate(**options)
    if result.scores:
        console().print(table([result.scores]))
    else:
        print(*map(printable, result.texts), sep="\n")


def _report(record: dict[str, Any], out: str) -> None:
    for name in ("validation_likelihood", "validation_accuracy", "test_accuracy"):
        if name in record:
            print(f"{name.replace('_', ' ')}: {record[name]:.2%}")
    note(f"Next: unitgloss export {shlex.quote(out)} --out model_repository/NAME")
