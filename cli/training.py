"""`unitgloss train`."""

import shlex
from pathlib import Path
from typing import Any

from ..common.errors import require_extra
from ..common.progress import note


def vdcnn(corpus: list[str], out: str, **options: Any) -> None:
    require_extra("torch", "Training")
    from ..models.vdcnn.training import train_vdcnn

    _report(train_vdcnn([Path(path) for path in corpus], out, **options), out)


def bytenet(out: str, **options: Any) -> None:
    require_extra("torch", "Training")
    from ..models.bytenet.training import train_bytenet

    _report(train_bytenet(out=out, **options), out)


def lm(corpus: list[str], out: str, **options: Any) -> None:
    require_extra("torch", "Training")
    from ..models.recurrent.language import train_lm

    record = train_lm([Path(path) for path in corpus], out, **options)
    print(f"validation perplexity: {record['validation_perplexity']:.1f}")
    _report(record, out)


def arithmetic(out: str, **options: Any) -> None:
    require_extra("torch", "Training")
    from ..models.recurrent.arithmetic import train_arithmetic

    record = train_arithmetic(out, **options)
    print(f"validation mean squared error: {record['validation_error']:.2f}")
    _report(record, out)


def _report(record: dict[str, Any], out: str) -> None:
    for name in ("validation_likelihood", "validation_accuracy", "test_accuracy"):
        if name in record:
            print(f"{name.replace('_', ' ')}: {record[name]:.2%}")
    note(f"Next: unitgloss export {shlex.quote(out)} --out model_repository/NAME")
