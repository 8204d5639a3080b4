"""`unitgloss train`."""

import shlex
from pathlib import Path
from typing import Any

from ..common.errors import require_extra
from ..common.progress import note


def train(architecture: str, corpus: list[str], out: str, **options: Any) -> None:
    require_extra("torch", "Training")
    from ..models.classifier import train_vdcnn

    trainer = {"vdcnn": train_vdcnn}[architecture]
    record = trainer([Path(path) for path in corpus], out, **options)
    for name in ("validation_accuracy", "test_accuracy"):
        if name in record:
            print(f"{name.replace('_', ' ')}: {record[name]:.2%}")
    note(f"Next: unitgloss export {shlex.quote(out)} --out model_repository/NAME")
