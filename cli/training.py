"""`unitgloss train`."""

import shlex
from pathlib import Path
from typing import Any

from ..common.errors import require_extra
from ..common.progress import note

SCORES = {"validation_accuracy": ".2%", "test_accuracy": ".2%", "validation_loss": ".3f"}


def vdcnn(corpus: list[str], out: str, **options: Any) -> None:
    require_extra("torch", "Training")
    from ..models.classifier import train_vdcnn

    _report(train_vdcnn([Path(path) for path in corpus], out, **options), out)


def bytenet(out: str, **options: Any) -> None:
    require_extra("torch", "Training")
    from ..models.translator import train_bytenet

    _report(train_bytenet(out=out, **options), out)


def _report(record: dict[str, Any], out: str) -> None:
    for name, style in SCORES.items():
        if name in record:
            print(f"{name.replace('_', ' ')}: {record[name]:{style}}")
    note(f"Next: unitgloss export {shlex.quote(out)} --out model_repository/NAME")
